package socket

import (
	"io"
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxUnsent bounds what the kernel holds for a peer that is not reading, since
// no policy can skip or release it there.
const maxUnsent = 256 << 10

// directIO reads and writes a plain TCP socket without blocking in the kernel,
// so its system calls need not tell the scheduler.
type directIO struct {
	plain   bool // it is not under TLS
	fd      uintptr
	raw     syscall.RawConn
	in      *inbound
	tryRead func(fd uintptr) bool // d.read, bound once
	readErr error
}

func (d *directIO) init(conn net.Conn, in *inbound) {
	socket, ok := beneathTLS(conn).(*net.TCPConn)
	if !ok {
		return
	}
	raw, err := socket.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) { d.fd = fd }) != nil {
		return
	}
	d.plain, d.raw, d.in, d.tryRead = conn == socket, raw, in, d.read
	d.setOption(unix.TCP_NOTSENT_LOWAT, maxUnsent)
}

func (d *directIO) usable() bool { return d.plain }

// fill waits for bytes and makes them the unread ones.
func (d *directIO) fill() error {
	if err := d.raw.Read(d.tryRead); err != nil {
		return err
	}
	return d.readErr
}

func (d *directIO) read(fd uintptr) (done bool) {
	buffer := readBuffers.Get().(*readBuffer)
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(buffer)), uintptr(len(buffer)), 0, 0, 0)
	if errno == 0 && n > 0 {
		d.in.borrowed, d.in.unread = buffer, buffer[:n]
		return true
	}
	readBuffers.Put(buffer)
	switch errno {
	case unix.EAGAIN:
		return false
	case 0:
		d.readErr = io.EOF
	default:
		d.readErr = errno
	}
	return true
}

// vector is what frames need for a gathering write.
type vector struct{ iovecs []unix.Iovec }

// tryWrite returns how much of f the kernel took at once. It reports no error:
// the blocking write of the rest meets it again. The caller keeps the
// connection from being closed meanwhile.
func (d *directIO) tryWrite(f *frames) int {
	var written uintptr
	var errno syscall.Errno
	if only := f.pieces[0].bytes; len(f.pieces) == 1 {
		written, _, errno = unix.RawSyscall6(unix.SYS_SENDTO, d.fd, uintptr(unsafe.Pointer(&only[0])), uintptr(len(only)), unix.MSG_NOSIGNAL, 0, 0)
	} else {
		header := f.header()
		written, _, errno = unix.RawSyscall(unix.SYS_SENDMSG, d.fd, uintptr(unsafe.Pointer(&header)), unix.MSG_NOSIGNAL)
		clear(f.iovecs)
	}
	if errno != 0 {
		return 0
	}
	return int(written)
}

// trySend is tryWrite for one piece, on a connection that may have been closed.
func (d *directIO) trySend(p []byte) (written int) {
	if d.raw != nil {
		_ = d.raw.Control(func(fd uintptr) { written, _ = unix.SendmsgN(int(fd), p, nil, nil, unix.MSG_NOSIGNAL) })
	}
	return written
}

func (f *frames) header() unix.Msghdr {
	f.iovecs = f.iovecs[:0]
	for _, p := range f.pieces {
		iovec := unix.Iovec{Base: &p.bytes[0]}
		iovec.SetLen(len(p.bytes))
		f.iovecs = append(f.iovecs, iovec)
	}
	header := unix.Msghdr{Iov: &f.iovecs[0]}
	header.SetIovlen(len(f.iovecs))
	return header
}

// corked has the kernel gather the writes that write makes into full packets.
func (d *directIO) corked(write func()) {
	d.setOption(unix.TCP_CORK, 1)
	write()
	d.setOption(unix.TCP_CORK, 0)
}

// setOption ignores failure, since each option only saves time or memory.
func (d *directIO) setOption(option, value int) {
	if d.raw != nil {
		_ = d.raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, option, value) })
	}
}

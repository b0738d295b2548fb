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
	raw     syscall.RawConn
	in      *inbound
	tryRead func(fd uintptr) bool // d.read, bound once
	readErr error
}

func (d *directIO) init(conn net.Conn, in *inbound) {
	plain := true
	if layered, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn, plain = layered.NetConn(), false
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return
	}
	// Without the option the kernel merely buffers more.
	_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) })
	if plain {
		d.raw, d.in, d.tryRead = raw, in, d.read
	}
}

func (d *directIO) usable() bool { return d.raw != nil }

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
type vector struct {
	iovecs  []unix.Iovec
	written int
	write   func(fd uintptr) bool // f.sendmsg, bound once
}

// tryWrite returns how much of f the kernel took at once. It reports no error:
// the blocking write of the rest meets it again.
func (d *directIO) tryWrite(f *frames) int {
	if f.write == nil {
		f.write = f.sendmsg
	}
	f.written = 0
	_ = d.raw.Write(f.write)
	return f.written
}

func (f *frames) sendmsg(fd uintptr) (done bool) {
	for _, p := range f.pieces {
		iovec := unix.Iovec{Base: &p.bytes[0]}
		iovec.SetLen(len(p.bytes))
		f.iovecs = append(f.iovecs, iovec)
	}
	header := unix.Msghdr{Iov: &f.iovecs[0]}
	header.SetIovlen(len(f.iovecs))
	if n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, fd, uintptr(unsafe.Pointer(&header)), unix.MSG_NOSIGNAL); errno == 0 {
		f.written = int(n)
	}
	clear(f.iovecs)
	f.iovecs = f.iovecs[:0]
	return true
}

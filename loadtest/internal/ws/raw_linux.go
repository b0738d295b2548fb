package ws

import (
	"cmp"
	"io"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readSize holds any one write of a server that keeps up.
const readSize = 256 << 10

// A socket borrows a buffer only while it reads or holds part of a frame, so
// thousands of sockets take turns with one that stays in the CPU's cache.
var buffers = sync.Pool{New: func() any { return new([readSize]byte) }}

func (c *Conn) serveTCP(r Receiver) error {
	raw, err := c.tcp.SyscallConn()
	if err != nil {
		return err
	}
	var borrowed *[readSize]byte
	var failure error
	err = raw.Read(func(fd uintptr) (done bool) {
		if borrowed == nil && len(c.unread) < readSize {
			borrowed, _ = buffers.Get().(*[readSize]byte)
			c.unread = append(borrowed[:0], c.unread...)
		}
		failure = c.drain(fd, r)
		if borrowed != nil && len(c.unread) == 0 {
			buffers.Put(borrowed)
			borrowed, c.unread = nil, nil
		}
		return failure != nil
	})
	return cmp.Or(failure, err)
}

// drain reads until the socket is empty. A short read shows that it is, which
// saves the second call that net.Conn makes to be told so.
func (c *Conn) drain(fd uintptr, r Receiver) error {
	for {
		if len(c.unread) == cap(c.unread) {
			c.unread = slices.Grow(c.unread, readSize)
		}
		room := c.unread[len(c.unread):cap(c.unread)]
		n, errno := transfer(unix.SYS_RECVFROM, fd, room, 0)
		switch {
		case errno == unix.EAGAIN:
			return nil
		case errno != 0:
			return os.NewSyscallError("read", errno)
		case n == 0:
			return io.EOF
		}
		c.unread = c.unread[:len(c.unread)+n]
		if err := c.dispatch(r); err != nil || n < len(room) {
			return err
		}
	}
}

func (c *Conn) writeTCP(data []byte) error {
	raw, err := c.tcp.SyscallConn()
	if err != nil {
		return err
	}
	var errno unix.Errno
	err = raw.Write(func(fd uintptr) (done bool) {
		for errno = 0; errno == 0 && len(data) > 0; {
			var n int
			n, errno = transfer(unix.SYS_SENDTO, fd, data, unix.MSG_NOSIGNAL)
			data = data[n:]
		}
		return errno != unix.EAGAIN
	})
	if err == nil && errno != 0 {
		return os.NewSyscallError("write", errno)
	}
	return err
}

// transfer receives or sends without telling Go's scheduler, which is safe since
// the socket never blocks. Told of so many calls, the scheduler's monitor thread
// would take a tenth of the core.
func transfer(call, fd uintptr, data []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

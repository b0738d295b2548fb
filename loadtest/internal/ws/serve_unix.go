//go:build unix

package ws

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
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
		failure = c.drain(int(fd), r)
		if borrowed != nil && len(c.unread) == 0 {
			buffers.Put(borrowed)
			borrowed, c.unread = nil, nil
		}
		return failure != nil
	})
	if failure != nil {
		return failure
	}
	return err
}

// drain reads until the socket is empty. A short read shows that it is, which
// saves the second call that net.Conn makes to be told so.
func (c *Conn) drain(fd int, r Receiver) error {
	for {
		if len(c.unread) == cap(c.unread) {
			c.unread = slices.Grow(c.unread, readSize)
		}
		room := c.unread[len(c.unread):cap(c.unread)]
		n, err := syscall.Read(fd, room)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case errors.Is(err, syscall.EAGAIN):
			return nil
		case err != nil:
			return os.NewSyscallError("read", err)
		case n == 0:
			return io.EOF
		}
		c.unread = c.unread[:len(c.unread)+n]
		if err := c.dispatch(r); err != nil || n < len(room) {
			return err
		}
	}
}

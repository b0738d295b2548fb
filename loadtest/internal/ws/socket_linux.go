package ws

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A socket is a TCP connection that makes its own system calls.
type socket struct {
	*net.TCPConn
	// While polling, Read does not wait. It fails with EAGAIN, which crypto/tls
	// takes as temporary, so TLS too is read into a borrowed buffer.
	polling bool
	fd      uintptr
	emptied bool
}

func (c *Conn) serve(r Receiver) error {
	raw, err := c.tcp.SyscallConn()
	if err != nil {
		return err
	}
	defer func() { c.tcp.polling = false }()
	var failure error
	err = raw.Read(func(fd uintptr) (done bool) {
		c.tcp.polling, c.tcp.fd, c.tcp.emptied = true, fd, false
		for failure == nil {
			stopped := c.fill()
			failure = cmp.Or(c.dispatch(r), stopped)
		}
		c.unread.giveBack()
		if errors.Is(failure, unix.EAGAIN) {
			failure = nil
		}
		return failure != nil
	})
	return cmp.Or(failure, err)
}

// fill reads until the stream fails or the buffer is full.
func (c *Conn) fill() (err error) {
	c.unread.borrow()
	data := slices.Grow(c.unread.data, readSize/4)
	for err == nil && len(data) < cap(data) {
		var n int
		n, err = c.stream.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
	}
	c.unread.data = data
	return err
}

func (s *socket) Read(room []byte) (int, error) {
	if !s.polling {
		return s.await(room)
	}
	if s.emptied {
		return 0, unix.EAGAIN
	}
	// A short read shows that the socket is empty, which saves the second call
	// that net.Conn makes to be told so.
	n, err := receive(s.fd, room)
	s.emptied = n < len(room)
	return n, err
}

func (s *socket) await(room []byte) (int, error) {
	raw, err := s.SyscallConn()
	if err != nil {
		return 0, err
	}
	var n int
	var failure error
	err = raw.Read(func(fd uintptr) (done bool) {
		n, failure = receive(fd, room)
		return !errors.Is(failure, unix.EAGAIN)
	})
	return n, cmp.Or(err, failure)
}

func receive(fd uintptr, room []byte) (int, error) {
	n, errno := transfer(unix.SYS_RECVFROM, fd, room, 0)
	switch {
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (s *socket) Write(data []byte) (sent int, err error) {
	raw, err := s.SyscallConn()
	if err != nil {
		return 0, err
	}
	var errno unix.Errno
	err = raw.Write(func(fd uintptr) (done bool) {
		for errno = 0; errno == 0 && sent < len(data); {
			var n int
			n, errno = transfer(unix.SYS_SENDTO, fd, data[sent:], unix.MSG_NOSIGNAL)
			sent += n
		}
		return errno != unix.EAGAIN
	})
	if err == nil && errno != 0 {
		err = os.NewSyscallError("write", errno)
	}
	return sent, err
}

// transfer receives or sends without telling Go's scheduler, which is safe since
// the socket never blocks. Told of so many calls, the scheduler's monitor thread
// would take a tenth of the core.
func transfer(call, fd uintptr, data []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

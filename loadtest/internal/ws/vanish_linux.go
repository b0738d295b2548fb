package ws

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Vanish makes the kernel discard every packet that arrives for this socket, so
// the server sees what it sees of a phone that has lost its signal: no ACK, no
// FIN and no reset.
func (c *Conn) Vanish() error {
	raw, err := c.tcp.SyscallConn()
	if err != nil {
		return err
	}
	keepNothing := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 0}
	var failure error
	err = raw.Control(func(fd uintptr) {
		program := unix.SockFprog{Len: 1, Filter: &keepNothing}
		failure = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program)
	})
	return errors.Join(err, failure)
}

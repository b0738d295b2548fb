//go:build !linux

package socket

import (
	"errors"
	"net"
)

// directIO is never usable here: every read and write may block.
type directIO struct{}

type vector struct{}

func (*directIO) init(net.Conn, *inbound) {}
func (*directIO) usable() bool            { return false }
func (*directIO) fill() error             { return errors.ErrUnsupported }
func (*directIO) tryWrite(*frames) int    { return 0 }
func (*directIO) trySend([]byte) int      { return 0 }
func (*directIO) corked(write func())     { write() }

// Yield does nothing here: publishes wait for a free core or the end of a sweep.
func Yield() {}

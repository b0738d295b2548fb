package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// keep looks after the socket until it or the client ends, closes it, and returns why.
func (c *Client) keep(s *socket) error {
	var duties sync.WaitGroup
	duties.Go(func() { s.watch(c.options.IdleTimeout) })
	duties.Go(func() { c.keepFresh(s) })
	select {
	case <-s.life.Done():
	case <-c.life.Done():
	}
	s.close()
	duties.Wait()
	return s.err()
}

// watch ends a socket that stays silent although it was pinged.
func (s *socket) watch(timeout time.Duration) {
	for s.life.Err() == nil {
		switch silence := s.wire.silence(); {
		case silence >= timeout:
			s.end(&CloseError{ackproto.CauseRemoteEOF, fmt.Sprintf("the gateway was silent for %v", timeout)})
			s.wire.drop()
		case silence >= timeout/2:
			s.ping(timeout - silence)
		default:
			_ = pause(s.life, timeout/2-silence)
		}
	}
}

// ping returns with the pong, when the socket closes, or after patience.
func (s *socket) ping(patience time.Duration) {
	// Not the socket's own context: if that ended in mid-write, the library would
	// close the connection before the close frame.
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := s.ws.Ping(ctx); err != nil {
		select {
		case <-ctx.Done():
		case <-s.life.Done():
		}
	}
}

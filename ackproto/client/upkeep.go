package client

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

const (
	// minRefresh keeps a token that is about to expire from being asked for in a spin.
	minRefresh = 250 * time.Millisecond
	// blindRefresh applies when this machine's clock says that a token which the
	// gateway accepts has expired.
	blindRefresh = 30 * time.Second
)

// keep looks after the socket until it or ctx ends, closes it, and returns why.
func (s *socket) keep(ctx context.Context, options Options) error {
	var duties sync.WaitGroup
	duties.Go(func() { s.watch(options.IdleTimeout) })
	duties.Go(func() { s.refresh(options.Token) })
	select {
	case <-s.life.Done():
	case <-ctx.Done():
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

// authenticate sends a token, unless it is empty, and waits for the gateway to accept it.
func (s *socket) authenticate(ctx context.Context, token string) error {
	if token == "" {
		return nil
	}
	// An expiry that crosses a refresh is the old token's.
	s.token = cmp.Or(s.token, token)
	s.send(ackproto.ClientMessage{Op: ackproto.OpAuth, Token: token})
	select {
	case s.expiresAt = <-s.authenticated:
		s.token = token
		return nil
	case <-s.life.Done():
		return s.err()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *socket) accepted(m *ackproto.ServerMessage) {
	select {
	case s.authenticated <- m.ExpiresAt:
	default: // nobody asked
	}
}

// refresh replaces each token at half of its remaining life. A supplier that fails
// is asked again; if it never recovers, the token's expiry reports it.
func (s *socket) refresh(supply func(context.Context) (string, error)) {
	for s.expiresAt != 0 {
		wait := blindRefresh
		if left := time.Until(time.UnixMilli(s.expiresAt)); left > 0 {
			wait = max(left/2, minRefresh)
		}
		if pause(s.life, wait) != nil {
			return
		}
		if token, err := supply(s.life); err == nil && token != s.token && s.life.Err() == nil {
			_ = s.authenticate(s.life, token) // a refusal ends the socket
		}
	}
}

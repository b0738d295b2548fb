package session

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/hub"
)

// Beyond this many unanswered publishes, or messages in the backlog, a client
// is not read, which slows it down through TCP.
const (
	maxPending      = 4096
	maxPendingBytes = 8 << 20
)

// pendingPatience is how long a client that also subscribes goes unread while
// none of its publishes is answered. They may be waiting for its own acks.
const pendingPatience = 100 * time.Millisecond

// pacing is what the client has asked for and not been answered. The session's
// mutex guards it.
type pacing struct {
	pending      int // publishes
	pendingBytes int
	stuck        bool          // pendingPatience ran out, and none has been answered since
	full         atomic.Bool   // Handle must wait
	room         chan struct{} // non-nil while it does
}

// noteLoadLocked follows every change to what is pending or in the backlog.
func (s *Session) noteLoadLocked() {
	full := !s.stuck && (s.pending >= maxPending || s.pendingBytes >= maxPendingBytes)
	if b := s.backlog; b != nil && (len(b.tasks) >= maxPending || b.bytes >= maxPendingBytes) {
		full = true
	}
	if full = full && !s.Stopped(); full != s.full.Load() {
		s.full.Store(full)
	}
	if !full && s.room != nil {
		close(s.room)
		s.room = nil
	}
}

func (s *Session) awaitRoom() {
	if !s.full.Load() {
		return
	}
	s.mu.Lock()
	room := make(chan struct{})
	s.room = room
	s.noteLoadLocked()
	s.mu.Unlock()

	s.duplex.Pause(true)
	defer s.duplex.Pause(false)
	for {
		select {
		case <-room:
			return
		case <-time.After(pendingPatience):
		}
		subscribed := s.Hub.Subscribed()
		s.mu.Lock()
		s.stuck = subscribed
		s.noteLoadLocked()
		s.mu.Unlock()
	}
}

// The message rate bounds the work of reading small views. Larger ones are read
// at viewBytes a second, after a first second's worth.
const (
	smallView = 512
	viewBytes = 4 << 20
)

func (s *Session) parseView(ctx context.Context, text []byte) (*hub.View, error) {
	if now := Now(); len(text) > smallView {
		s.viewsPaidAt = max(s.viewsPaidAt, now) + time.Duration(len(text))*time.Second/viewBytes
		select {
		case <-time.After(s.viewsPaidAt - now - time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return hub.ParseView(text)
}

package hub

import (
	"context"
	"time"

	"github.com/spillway-gateway/spillway/hub/internal/eventlog"
)

// A sequencer numbers and keeps a topic's events: in memory (memory.go) or in a
// Store (stored.go). The methods with a context, and append, block and must be
// called without the topic's mutex.
type sequencer interface {
	// keepsLog reports whether events that memory has dropped can be read back.
	keepsLog() bool
	// inUse reports whether forgetting the topic would lose more than its history.
	inUse() bool

	// open returns nil once the topic is open, and until then the attempt to open it.
	open() *opening
	close()
	delete(ctx context.Context) error

	// append is Log.Append.
	append(entries []Entry) []Outcome
	// recall answers a repeated idempotency key, where that needs no waiting.
	recall(id Idempotency) (outcome Outcome, found bool)
	// onHeld is told of each request that the gate holds.
	onHeld(r *request)
	// expire forgets old idempotency keys, and returns when it next has work.
	expire(now time.Duration) (next time.Duration)
	// size returns the memory of the idempotency keys.
	size() int64

	// sync brings the topic up to what any node had stored when it was called.
	sync(ctx context.Context) error
	// oldest returns the first retained Seq from the given one on. Memory has it from inMemory.
	oldest(ctx context.Context, from, inMemory uint64) (uint64, error)
	// read returns a page of up to limit events that memory no longer has, which
	// start with the first retained one. With none, the log is empty and follows through.
	read(ctx context.Context, from, through, limit uint64) (*eventlog.Log, error)
	// pageFor returns a log that holds the next retained event for a replay
	// which is behind memory, or nil while that is being fetched.
	pageFor(s *subscription, r *replay) *eventlog.Log
	claim(ctx context.Context, subject, name string, replaced func()) (Consumer, error)
}

// An opening is an attempt to open a stored topic.
type opening struct {
	done chan struct{}
	err  error // set before done is closed
}

// wait returns the attempt's result. A nil one has succeeded.
func (o *opening) wait(ctx context.Context) error {
	if o == nil {
		return nil
	}
	select {
	case <-o.done:
		return o.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

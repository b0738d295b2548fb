package httpapi

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// While others wait for room, a transfer has to move minProgress bytes in each
// stallCheck, or it is cut off.
const (
	minProgress = 64 << 10
	stallCheck  = time.Second
)

// A budget bounds the memory that large transfers hold together. A slow caller
// may keep its share for as long as nobody else needs it.
type budget struct {
	size    int64
	room    *semaphore.Weighted
	waiting atomic.Int64 // shares that wait for room
	moving  atomic.Int64 // shares that hold room and do not wait
}

func newBudget(size int64) *budget { return &budget{size: size, room: semaphore.NewWeighted(size)} }

// A share is what one transfer holds of a budget. Its methods must not overlap.
type share struct {
	budget *budget
	cutOff func() // makes the transfer fail; called on another goroutine
	held   int64
	moved  atomic.Int64 // since the last check

	mu      sync.Mutex
	watch   *time.Timer // non-nil while the share counts as moving
	stalled bool
}

// tryGrow adds size bytes to the share if there is room now. The whole budget is
// enough for any transfer, so one that is alone is never refused.
func (s *share) tryGrow(size int64) bool {
	size = min(size, s.budget.size-s.held)
	if size > 0 && !s.budget.room.TryAcquire(size) {
		return false
	}
	s.held += size
	s.startWatch()
	return true
}

// grow is tryGrow with a wait of at most patience. It does not wait where all who
// hold room are waiting too, since one of them has to give up.
func (s *share) grow(ctx context.Context, size int64, patience time.Duration) bool {
	if s.tryGrow(size) {
		return true
	}
	if s.stopWatch() || s.held > 0 && s.budget.moving.Load() == 0 {
		return false
	}
	s.budget.waiting.Add(1)
	defer s.budget.waiting.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	size = min(size, s.budget.size-s.held)
	if s.budget.room.Acquire(ctx, size) != nil {
		return false
	}
	s.held += size
	s.startWatch()
	return true
}

func (s *share) startWatch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watch == nil {
		s.watch = time.AfterFunc(stallCheck, s.check)
		s.budget.moving.Add(1)
	}
}

func (s *share) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.watch == nil:
	case s.moved.Swap(0) < minProgress && s.budget.waiting.Load() > 0:
		s.stalled = true
		s.cutOff()
	default:
		s.watch.Reset(stallCheck)
	}
}

// stopWatch reports whether the transfer has been cut off. If not, it will not be
// until the share grows again.
func (s *share) stopWatch() (stalled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watch != nil {
		s.watch.Stop()
		s.watch = nil
		s.budget.moving.Add(-1)
	}
	return s.stalled
}

func (s *share) release() {
	s.stopWatch()
	s.budget.room.Release(s.held)
	s.held = 0
}

// longAgo is a deadline that ends a read or write at once.
var longAgo = time.Unix(1, 0)

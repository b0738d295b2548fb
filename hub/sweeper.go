package hub

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A sweeper sends for its share of the sessions. Whatever is published during
// one sweep goes out together in the next, so batches grow with the load and
// no timer delays a lone event.
type sweeper struct {
	hub    *Hub
	wakeup chan struct{}

	mu        sync.Mutex
	audiences []*audience // with news
	sessions  []*Session  // with something to send

	slowestSweep atomic.Int64 // of the last second or so
	slowestAt    time.Duration

	// Owned by run.
	batch batch
	ready []*subscription
}

func (w *sweeper) run() {
	var audiences []*audience
	var sessions []*Session
	for {
		select {
		case <-w.wakeup:
		case <-w.hub.ctx.Done():
			return
		}
		runtime.Gosched() // publishers that are ready to run get into this batch
		start := w.hub.now()
		audiences = take(&w.mu, &w.audiences, audiences)
		for _, a := range audiences {
			a.sweep(start)
		}
		sessions = take(&w.mu, &w.sessions, sessions)
		w.flush(sessions)
		clear(audiences)
		clear(sessions)
		w.timed(start)
	}
}

// yieldEvery sends take about half a millisecond.
const yieldEvery = 64

func (w *sweeper) flush(sessions []*Session) {
	for i, s := range sessions {
		if i > 0 && i%yieldEvery == 0 && w.hub.yield != nil {
			w.hub.yield()
		}
		s.flush()
	}
}

// take returns the list and leaves the emptied spare in its place.
func take[T any](mu *sync.Mutex, list *[]T, spare []T) []T {
	mu.Lock()
	defer mu.Unlock()
	taken := *list
	*list = spare[:0]
	return taken
}

// schedule adds to one of the sweeper's lists and wakes it.
func schedule[T any](w *sweeper, list *[]T, item T) {
	w.mu.Lock()
	*list = append(*list, item)
	first := len(*list) == 1
	w.mu.Unlock()
	if first {
		select {
		case w.wakeup <- struct{}{}:
		default:
		}
	}
}

func (w *sweeper) timed(start time.Duration) {
	now := w.hub.now()
	if took := now - start; took >= w.slowest() || now-w.slowestAt > time.Second {
		w.slowestSweep.Store(int64(took))
		w.slowestAt = now
	}
}

// slowest estimates the gateway's own lag, which is never held against a reader.
func (w *sweeper) slowest() time.Duration { return time.Duration(w.slowestSweep.Load()) }

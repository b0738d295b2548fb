package hub

import (
	"iter"
	"runtime"
	"slices"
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

// An audience is the readers of one topic that one sweeper serves. The topic's
// mutex guards it.
type audience struct {
	topic         *topic
	sweeper       *sweeper
	subscriptions []*subscription
	marked        bool   // it is in the sweeper's list
	needed        uint64 // none of its readers needs the log below this

	// How far the log reached when a sweep last took it on.
	sweptHead uint64
	sweptEnd  int64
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

// enlist adds to one of the sweeper's lists and wakes it.
func enlist[T any](w *sweeper, list *[]T, item T) {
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

func (t *topic) markAudiencesLocked() {
	for _, a := range t.audiences {
		a.markLocked()
	}
}

func (a *audience) markLocked() {
	if !a.marked {
		a.marked = true
		enlist(a.sweeper, &a.sweeper.audiences, a)
	}
}

// sweep lines up the readers that can take the topic's news, and lets the
// publishers of the next batch in.
func (a *audience) sweep(now time.Duration) {
	t := a.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	a.marked, a.needed = false, t.log.head+1
	owedFrom := t.log.head // the gateway owes some reader all after this
	for _, s := range a.subscriptions {
		s.noteNewsLocked(now)
		a.needed = min(a.needed, s.neededLocked())
		if s.live && s.cursor < owedFrom && s.roomLocked() > 0 {
			owedFrom = s.cursor
		}
	}
	if t.log.bytesAfter(owedFrom) > flushBytes {
		a.markLocked() // one sweep will not do, so publishers go on waiting
		return
	}
	a.sweptHead, a.sweptEnd = t.log.head, t.log.end
	if t.blocker == nil {
		t.admitHeldLocked()
	}
}

func (t *topic) joinLocked(s *subscription) {
	i := slices.IndexFunc(t.audiences, func(a *audience) bool { return a.sweeper == s.session.sweeper })
	if i < 0 {
		i = len(t.audiences)
		t.audiences = append(t.audiences, &audience{
			topic: t, sweeper: s.session.sweeper, needed: t.log.head + 1, sweptHead: t.log.head, sweptEnd: t.log.end,
		})
	}
	a := t.audiences[i]
	s.audience, s.place = a, len(a.subscriptions)
	a.subscriptions = append(a.subscriptions, s)
	a.needed = min(a.needed, s.neededLocked())
	t.subscribers++
}

func (t *topic) leaveLocked(s *subscription) {
	a := s.audience
	last := len(a.subscriptions) - 1
	moved := a.subscriptions[last]
	a.subscriptions[s.place], moved.place = moved, s.place
	a.subscriptions[last] = nil
	if a.subscriptions = a.subscriptions[:last]; last == 0 {
		t.audiences = slices.DeleteFunc(t.audiences, func(other *audience) bool { return other == a })
	}
	t.subscribers--
	t.usedAt = t.hub.now()
}

// subscriptionsLocked yields the topic's readers. The loop may end the one that
// it was just given.
func (t *topic) subscriptionsLocked() iter.Seq[*subscription] {
	return func(yield func(*subscription) bool) {
		for _, a := range slices.Backward(t.audiences) {
			for _, s := range slices.Backward(a.subscriptions) {
				if !yield(s) {
					return
				}
			}
		}
	}
}

package hub

import (
	"context"
	"sync"
	"time"
	"weak"

	"github.com/spillway-gateway/spillway/ackproto"
)

const (
	// storeTimeout bounds each call to a Store.
	storeTimeout = 10 * time.Second
	// maxStoringBytes is how much of a topic may be on its way to the Store
	// before publishers are held.
	maxStoringBytes = 8 << 20
)

// A storedTopic is the part of a topic that writes to a Store.
type storedTopic struct {
	attaching sync.Mutex // held while the log opens or closes; taken before the topic's
	log       Log        // set once

	// Guarded by the topic's mutex.
	queue     []*request // admitted, for the next Append
	admitted  load       // the queue and the Append under way
	appending bool
	pages     []weak.Pointer[storedPage]
}

// attach opens the topic in the Store, unless that has been done.
func (t *topic) attach(ctx context.Context) error {
	deadline := time.Now().Add(storeTimeout)
	t.stored.attaching.Lock()
	defer t.stored.attaching.Unlock()
	if t.stored.log != nil || t.forgotten {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	log, err := t.hub.store.Open(ctx, t.name, t.rule.Rule, follower{t})
	if err == nil {
		t.stored.log = log
	}
	return err
}

// storeLocked sends a kept and admitted request on its way. Requests that
// arrive during one Append share the next, and so its sync.
func (t *topic) storeLocked(r *request) {
	s := t.stored
	s.queue = append(s.queue, r)
	s.admitted.events += len(r.events)
	s.admitted.bytes += r.size
	if !s.appending {
		s.appending = true
		t.hub.appends.Go(func() {
			for t.appendNext() {
			}
		})
	}
}

func (t *topic) appendNext() (more bool) {
	t.mu.Lock()
	requests, entries := t.nextAppendLocked()
	t.mu.Unlock()

	var outcomes []Outcome
	if len(entries) > 0 {
		ctx, cancel := context.WithTimeout(t.hub.ctx, storeTimeout)
		outcomes = t.stored.log.Append(ctx, entries)
		cancel()
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for i, r := range requests {
		t.storedLocked(r, outcomes[i])
	}
	t.admitHeldLocked()
	t.stored.appending = len(t.stored.queue) > 0
	return t.stored.appending
}

// nextAppendLocked takes requests off the queue. One that depends on the
// topic's state waits until those before it have been applied.
func (t *topic) nextAppendLocked() (requests []*request, entries []Entry) {
	s := t.stored
	for events := 0; len(s.queue) > 0; s.queue[0], s.queue = nil, s.queue[1:] {
		r := s.queue[0]
		entry := Entry{Events: r.events, Source: r.source, Idempotency: r.idempotency}
		events += len(r.events)
		if r.revise != nil || t.state != nil && t.state.keys()+events > t.hub.limits.Keys {
			if len(requests) > 0 {
				break
			}
			entry.Revise = func() ([]ackproto.Event, error) {
				t.mu.Lock()
				defer t.mu.Unlock()
				return t.finalLocked(r)
			}
		}
		requests, entries = append(requests, r), append(entries, entry)
	}
	return requests, entries
}

func (t *topic) storedLocked(r *request, outcome Outcome) {
	t.stored.admitted.events -= len(r.events)
	t.stored.admitted.bytes -= r.size
	t.finishLocked(r, outcome)
}

// recallLocked answers a held request if the Store knows it as a repeat, which
// needs no room.
func (t *topic) recallLocked(r *request) {
	t.hub.background.Go(func() {
		ctx, cancel := context.WithTimeout(t.hub.ctx, storeTimeout)
		defer cancel()
		outcome, found := t.stored.log.Recall(ctx, r.idempotency)
		t.mu.Lock()
		defer t.mu.Unlock()
		if found && t.unholdLocked(r) {
			t.finishLocked(r, outcome)
			t.admitHeldLocked()
		}
	})
}

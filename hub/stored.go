package hub

import (
	"context"
	"sync"
	"time"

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
	for len(s.queue) > 0 && (s.queue[0].revise == nil || len(requests) == 0) {
		r := s.queue[0]
		s.queue[0], s.queue = nil, s.queue[1:]
		events, err := t.finalLocked(r)
		if err != nil || len(events) == 0 {
			t.storedLocked(r, Outcome{Err: err})
			continue
		}
		requests = append(requests, r)
		entries = append(entries, Entry{Events: events, Source: r.source, Idempotency: r.idempotency})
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

// A follower is the Follower of a topic.
type follower struct{ t *topic }

func (f follower) Reset(head ackproto.Position, state []Keyed) {
	t := f.t
	t.mu.Lock()
	defer t.mu.Unlock()
	continues := head.Epoch == t.epoch && head.Seq >= t.log.head && !t.latest()
	for s := range t.subscriptionsLocked() {
		if continues {
			s.replayLocked()
		} else {
			s.resetLocked()
		}
	}
	t.epoch, t.log, t.safeHead = head.Epoch, eventLog{head: head.Seq}, 0
	if t.state != nil {
		t.state = restoreState(t.state, state)
	}
	for _, a := range t.audiences {
		a.needed, a.sweptHead, a.sweptEnd = head.Seq+1, head.Seq, 0
	}
	t.announceLocked(0)
	t.wakeByLocked(t.hub.now() + min(t.nextExpiryLocked(), t.lifetime()))
}

func (f follower) Apply(events []ackproto.Event, source string, backlog bool) {
	t := f.t
	adding := load{events: len(events)}
	for i := range events {
		adding.bytes += int64(events[i].Size())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.latest() && (backlog || t.log.head+uint64(adding.events) > t.safeHead || t.log.end+adding.bytes > t.safeEnd) {
		t.makeWayLocked(adding, backlog)
	}
	for i := range events {
		t.appendLocked(&events[i], source)
	}
	t.announceLocked(len(events))
	if t.hub.retained.Load() > t.hub.limits.RetainedBytes {
		t.dropWhileLocked(func(uint64) bool { return true })
	}
}

// makeWayLocked deals with readers that have no room for events which are
// already stored, so that their publisher cannot be held.
func (t *topic) makeWayLocked(adding load, backlog bool) {
	now := t.hub.now()
	t.liftSafeBoundsLocked()
	for s := range t.subscriptionsLocked() {
		switch fits := s.fitsLocked(adding); {
		case !s.live || fits && !backlog:
		case !backlog && t.rule.Policy == ackproto.Disconnect && s.answerableAtLocked(adding, now, now) <= now:
			s.cutLocked(ackproto.CauseQueueFull)
		default:
			s.replayLocked()
		}
	}
}

func (f follower) State() (head uint64, state []Keyed) {
	t := f.t
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state != nil {
		state = t.state.snapshot()
	}
	return t.log.head, state
}

func (f follower) Notify(notice ackproto.Notice) {
	f.t.mu.Lock()
	defer f.t.mu.Unlock()
	f.t.notifyLocked(notice)
}

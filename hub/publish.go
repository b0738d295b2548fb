package hub

import (
	"context"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A Request is a publish. Its events are published together or not at all.
// Their Data must be valid JSON in UTF-8, as from wire.ParseEvents.
type Request struct {
	Topic  string
	Events []ackproto.Event
	// IdempotencyKey, where set, makes a repeat by the same Caller harmless.
	IdempotencyKey string
	Caller         string
}

// A request is a Request on its way through a topic.
type request struct {
	events      []ackproto.Event
	size        int64
	source      string
	idempotency Idempotency
	session     *Session // nil unless it came from one

	// revise, where set, has the last word on the events. It is called with the
	// topic locked, when all earlier requests have been applied.
	revise func([]ackproto.Event) []ackproto.Event

	// done is called once, with the topic locked, unless submit answered.
	done func(Outcome)

	topic     *topic
	arrived   time.Duration
	followers []*request // concurrent duplicates
}

// requestOverhead is what a pending request costs beyond its events.
const requestOverhead = 256

// Publish returns once the request is in the topic's log, or has been refused.
// It keeps no reference to the events. If ctx ends while the request is held,
// nothing is published.
func (h *Hub) Publish(ctx context.Context, req Request) (ackproto.Receipt, error) {
	return h.await(ctx, req, new(request))
}

func (h *Hub) await(ctx context.Context, req Request, r *request) (ackproto.Receipt, error) {
	var waiting *request
	var answer <-chan Outcome
	outcome, answered := h.submit(ctx, req, r, func(r *request) {
		outcomes := make(chan Outcome, 1)
		waiting, answer, r.done = r, outcomes, func(outcome Outcome) { outcomes <- outcome }
	})
	if !answered {
		select {
		case outcome = <-answer:
		case <-ctx.Done():
			waiting.topic.withdraw(waiting)
			return ackproto.Receipt{}, ctx.Err()
		}
	}
	return outcome.Receipt, outcome.Err
}

// submit answers a request at once where it can, and r then stays off the heap.
// Otherwise a copy of r waits, and later is called to set that copy's done.
func (h *Hub) submit(ctx context.Context, req Request, r *request, later func(waiting *request)) (outcome Outcome, answered bool) {
	if err := h.prepare(req, r); err != nil {
		return Outcome{Err: err}, true
	}
	h.makeRoom(r.size)
	if err := h.withTopic(ctx, req.Topic, func(t *topic) error {
		outcome, answered = t.submitLocked(r, later)
		return nil
	}); err != nil {
		return Outcome{Err: err}, true
	}
	return outcome, answered
}

func (h *Hub) prepare(req Request, r *request) error {
	if len(req.Events) == 0 {
		return ackproto.Errorf(ackproto.BadRequest, "no events: send at least one")
	}
	if len(req.IdempotencyKey) > ackproto.MaxKey {
		return ackproto.Errorf(ackproto.TooBig, "the idempotency key has %d bytes; the limit is %d", len(req.IdempotencyKey), ackproto.MaxKey)
	}
	r.events = req.Events
	for i := range req.Events {
		event := &req.Events[i]
		if len(event.Data) > h.limits.EventBytes {
			return ackproto.Errorf(ackproto.TooBig, "event %d has %d bytes of data; the limit is %d (limits.event_bytes)", i+1, len(event.Data), h.limits.EventBytes)
		}
		r.size += int64(event.Size())
	}
	if req.IdempotencyKey != "" {
		r.idempotency = identify(req)
	}
	return nil
}

func (t *topic) submitLocked(r *request, later func(*request)) (outcome Outcome, answered bool) {
	r.topic, r.arrived = t, t.usedAt
	if t.hub.stopping.Load() {
		return Outcome{Err: errStopping}, true
	}
	if outcome, found := t.receipts.recall(r.idempotency, r.arrived); found {
		return outcome, true
	}
	if err := t.checkSizeLocked(r); err != nil {
		return Outcome{Err: err}, true
	}
	if first := t.receipts.pending[r.idempotency.Key]; first != nil {
		return t.followLocked(first, r, later)
	}
	admitted := len(t.held) == 0 && t.admitsLocked(r)
	if admitted && t.stored == nil {
		return t.commitLocked(r), true
	}
	if !admitted && t.heldCount >= t.hub.limits.HeldPublishers {
		return Outcome{Err: t.tooManyHeld()}, true
	}
	if share := t.hub.limits.RetainedBytes / 4; !admitted && len(t.held) > 0 && t.pendingBytes+r.size > share {
		return Outcome{Err: ackproto.Errorf(ackproto.OverLimit,
			"the requests that wait on the topic %q fill %d bytes, a quarter of limits.retained_bytes: try again", t.name, share)}, true
	}
	waiting := new(*r)
	later(waiting)
	t.keepLocked(waiting)
	if admitted {
		t.storeLocked(waiting)
	} else {
		t.holdLocked(waiting)
	}
	return Outcome{}, false
}

func (t *topic) checkSizeLocked(r *request) error {
	if !t.latest() && len(r.events) > t.rule.Queue {
		return ackproto.Errorf(ackproto.TooBig, "the request has %d events and the topic's queue holds %d: split it", len(r.events), t.rule.Queue)
	}
	return t.checkBudgetLocked(r)
}

func (t *topic) checkKeysLocked(events []ackproto.Event) error {
	limit := t.hub.limits.Keys
	if t.state == nil || t.state.keys()+len(events) <= limit || t.state.keys()+t.state.unknown(events) <= limit {
		return nil
	}
	if added, _ := t.state.growth(events); added <= 0 || t.state.keys()+added <= limit {
		return nil
	}
	return ackproto.Errorf(ackproto.OverLimit, "the topic %q may hold %d keys: delete some, set a ttl, or raise limits.keys", t.name, limit)
}

// finalLocked revises an admitted request, and reports whether it is to be written.
func (t *topic) finalLocked(r *request) (events []ackproto.Event, err error) {
	if events = r.events; r.revise != nil {
		events = r.revise(events)
	}
	return events, t.checkKeysLocked(events)
}

// commitLocked numbers an admitted request in memory.
func (t *topic) commitLocked(r *request) Outcome {
	events, err := t.finalLocked(r)
	if err != nil || len(events) == 0 {
		return Outcome{Err: err}
	}
	receipt := ackproto.Receipt{Epoch: t.epoch, First: t.log.head + 1, Last: t.log.head + uint64(len(events))}
	clock := time.Now()
	ts, now := clock.UnixMilli(), clock.Sub(t.hub.started)
	for _, event := range events {
		event.Seq, event.TS = t.log.head+1, ts
		t.appendLocked(&event, r.source)
	}
	t.receipts.remember(r.idempotency, receipt, now+t.rule.IdempotencyWindow)
	t.announceLocked(len(events), now)
	return Outcome{Receipt: receipt}
}

// keepLocked makes a request independent of its caller's memory. finishLocked
// must follow.
func (t *topic) keepLocked(r *request) {
	r.events = slices.Clone(r.events)
	data := make([]byte, 0, r.size)
	for i := range r.events {
		if event := &r.events[i]; event.Data != nil {
			start := len(data)
			data = append(data, event.Data...)
			event.Data = data[start:]
		}
	}
	t.receipts.begin(r)
	t.pendingBytes += r.size + requestOverhead
	t.chargeLocked()
}

// finishLocked answers a kept request and its duplicates.
func (t *topic) finishLocked(r *request, outcome Outcome) {
	t.receipts.end(r)
	t.pendingBytes -= r.size + requestOverhead
	t.heldCount -= len(r.followers)
	t.chargeLocked()
	r.done(outcome)
	outcome.Receipt.Duplicate = outcome.Err == nil
	for _, follower := range r.followers {
		follower.done(outcome)
	}
}

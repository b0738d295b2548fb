package hub

import (
	"context"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A Request is a publish. Its events are published together or not at all.
type Request struct {
	Topic  string
	Events []ackproto.Event
	// Parsed says that Events come from the gateway's own parser, which spares
	// checking them again.
	Parsed bool
	// IdempotencyKey, where set, makes a repeat by the same Caller harmless.
	IdempotencyKey string
	Caller         string
	Scope          Scope
	Pipeline       *Pipeline // may be nil
}

// Publish returns once the request is in the topic's log, or has been refused.
// It keeps no reference to the events. If ctx ends while the request is held,
// nothing is published.
func (h *Hub) Publish(ctx context.Context, req Request) (ackproto.Receipt, error) {
	return h.Submit(req).Wait(ctx)
}

// Submit is the first half of Publish. It never waits for a reader or a Store.
func (h *Hub) Submit(req Request) Pending { return h.pend(req, request{}) }

func (h *Hub) pend(req Request, r request) (p Pending) {
	h.submit(&req, &r, func(kept *request) {
		answer := make(chan Outcome, 1)
		p.kept, p.answer, kept.done = kept, answer, func(outcome Outcome) { answer <- outcome }
	})
	p.outcome = r.outcome
	return p
}

// submit answers a request at once where it can, and r then stays off the heap.
// Otherwise a copy of r is kept, and later is called to set that copy's done.
func (h *Hub) submit(req *Request, r *request, later func(kept *request)) (answered bool) {
	if err := r.prepare(req, h.limits.EventBytes); err != nil {
		return r.refuse(err)
	}
	t, err := h.topics.lock(req.Topic)
	if err != nil {
		return r.refuse(err)
	}
	defer t.unlock()
	return t.gate.submit(r, later)
}

// A Pending is a request that has been submitted.
type Pending struct {
	outcome Outcome
	kept    *request // nil if it was answered at once
	answer  <-chan Outcome
}

// Wait returns the request's outcome, once. If ctx ends while the request is
// held, it is withdrawn.
func (p Pending) Wait(ctx context.Context) (ackproto.Receipt, error) {
	if p.kept == nil {
		return p.outcome.Receipt, p.outcome.Err
	}
	select {
	case outcome := <-p.answer:
		return outcome.Receipt, outcome.Err
	case <-ctx.Done():
		t := p.kept.topic
		t.lock()
		defer t.unlock()
		t.gate.withdraw(p.kept)
		return ackproto.Receipt{}, ctx.Err()
	}
}

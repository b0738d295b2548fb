package hub

import (
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// A request is a Request on its way through a topic.
type request struct {
	events      []ackproto.Event
	size        int64
	owned       bool // the hub may keep events
	caller      string
	scope       Scope
	idempotency Idempotency
	pipeline    *Pipeline
	ticket      uint64  // its place in the pipeline
	outcome     Outcome // of one that is answered without the writer's goroutine

	// For the gateway's own requests. revise gives the events to write in place of
	// these, once all earlier requests have been applied.
	source string
	fedTo  *topic // the one that the Source holds, which a reload may have ended
	revise func([]ackproto.Event) []ackproto.Event

	// For one that is kept. done is called once, with the topic's mutex held.
	topic      *topic
	arrived    time.Duration
	done       func(Outcome)
	duplicates []*request // with the same idempotency key, which came meanwhile
}

// requestOverhead is what a kept request costs beyond its events.
const requestOverhead = 256

// prepare does all that needs no topic, and so no lock.
func (r *request) prepare(req *Request, maxEventBytes int) (err error) {
	switch {
	case len(req.Events) == 0:
		return badRequest("no events: send at least one")
	case len(req.IdempotencyKey) > ackproto.MaxKey:
		return ackproto.Errorf(ackproto.TooBig, "the idempotency key has %d bytes; the limit is %d", len(req.IdempotencyKey), ackproto.MaxKey)
	case !req.Parsed:
		if req.Events, err = wirefmt.CheckEvents(req.Events); err != nil {
			return err
		}
	}
	r.events, r.caller, r.scope, r.pipeline = req.Events, req.Caller, req.Scope, req.Pipeline
	for i := range r.events {
		event := &r.events[i]
		if len(event.Data) > maxEventBytes {
			return ackproto.Errorf(ackproto.TooBig, "event %d has %d bytes of data; the limit is %d (limits.event_bytes)", i+1, len(event.Data), maxEventBytes)
		}
		r.size += int64(event.Size())
	}
	if req.IdempotencyKey != "" {
		r.idempotency = identify(*req)
	}
	if len(r.events) > sliceEvents {
		r.own()
	}
	return nil
}

// own makes the request independent of its caller's memory.
func (r *request) own() {
	if r.owned {
		return
	}
	r.events, r.owned = slices.Clone(r.events), true
	data := make([]byte, 0, r.size)
	for i := range r.events {
		if event := &r.events[i]; event.Data != nil {
			start := len(data)
			data = append(data, event.Data...)
			event.Data = data[start:]
		}
	}
}

// sign names the caller as the sender of each event.
func (r *request) sign() {
	r.own()
	r.size = 0
	for i := range r.events {
		r.events[i].From = r.caller
		r.size += int64(r.events[i].Size())
	}
}

// refuse answers a request at once.
func (r *request) refuse(err error) (answered bool) {
	r.outcome.Err = err
	return true
}

// answer gives a kept request its outcome.
func (r *request) answer(outcome Outcome) {
	if outcome.Err != nil {
		r.pipeline.fail(r.ticket, outcome.Err)
	}
	r.done(outcome)
}

// A Pipeline is the requests that one sender makes to one topic without waiting
// for their answers. Once one of them fails after it was kept, all later ones
// fail too: they would otherwise arrive without what was meant to come first.
// The zero value is ready to use, and the topic's mutex guards it.
type Pipeline struct {
	tickets  uint64
	failedAt uint64
	failure  *ackproto.Error
}

func (p *Pipeline) nextTicket() uint64 {
	if p == nil {
		return 0
	}
	p.tickets++
	return p.tickets
}

func (p *Pipeline) fail(ticket uint64, err error) {
	if p != nil && (p.failure == nil || ticket < p.failedAt) {
		p.failedAt, p.failure = ticket, ackproto.AsError(err)
	}
}

// check refuses a request that comes after a failure.
func (p *Pipeline) check(ticket uint64) error {
	if p == nil || p.failure == nil || ticket < p.failedAt {
		return nil
	}
	return ackproto.Errorf(p.failure.Code, "this was sent behind a publish that failed: %s", p.failure.Message)
}

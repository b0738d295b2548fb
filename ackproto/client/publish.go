package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// A socket's unanswered publishes stay below the gateway's own bounds, at which it
// would stop reading the socket.
const (
	maxUnanswered      = 4000
	maxUnansweredBytes = 4 << 20
)

// A Request is a publish. Its events are published together or not at all.
type Request struct {
	Topic  string
	Events []ackproto.Event
	// IdempotencyKey, where set, makes it safe to send the request again after the
	// code unavailable. The gateway has to remember each key, so batch what you can.
	IdempotencyKey string
}

// A Pending is a request that has been sent.
type Pending struct {
	size    int
	done    chan struct{}
	receipt ackproto.Receipt // set before done is closed, as is err
	err     error
}

// Publish sends events as one request, and waits for the answer. See Send and
// Pending.Wait.
func (c *Client) Publish(ctx context.Context, topic string, events ...ackproto.Event) (ackproto.Receipt, error) {
	pending, err := c.Send(ctx, Request{Topic: topic, Events: events})
	if err != nil {
		return ackproto.Receipt{}, err
	}
	return pending.Wait(ctx)
}

// Send sends a request without waiting for its answer, and keeps no reference to
// it. It blocks while the socket is down or too many requests are unanswered. If it
// returns an error, nothing was sent.
//
// Requests to one topic are published in the order of the calls. The failure of one
// does not take back those sent after it.
func (c *Client) Send(ctx context.Context, request Request) (*Pending, error) {
	text, err := request.encode()
	if err != nil {
		return nil, err
	}
	pending := &Pending{size: len(text), done: make(chan struct{})}
	for {
		socket, err := c.openSocket(ctx)
		if err != nil {
			return nil, err
		}
		id, room := socket.publishes.add(pending)
		if room == nil {
			socket.write(append(strconv.AppendUint(text, id, 10), '}'))
			return pending, nil
		}
		select {
		case <-room:
		case <-socket.life.Done():
		case <-ctx.Done():
		}
	}
}

// Wait returns the receipt, or an error. A refusal is an *ackproto.Error, and means
// that nothing was published, except that the outcome is unknown after the code
// unavailable, which a lost socket also gives, or if ctx ends first.
func (p *Pending) Wait(ctx context.Context) (ackproto.Receipt, error) {
	select {
	case <-p.done:
		return p.receipt, p.err
	case <-ctx.Done():
		return ackproto.Receipt{}, context.Cause(ctx)
	}
}

// Done is closed when Wait would no longer block.
func (p *Pending) Done() <-chan struct{} { return p.done }

// encode returns the message, up to where the value of its id goes. It refuses what
// the gateway would answer by closing the socket.
func (r *Request) encode() ([]byte, error) {
	if err := ackproto.CheckTopic(r.Topic); err != nil {
		return nil, err
	}
	size := len(`{"op":"publish","topic":"","events":[],"id":}`) + len(r.Topic)
	for i := range r.Events {
		size += r.Events[i].Size()
	}
	text := append(append(append(make([]byte, 0, size), `{"op":"publish","topic":"`...), r.Topic...), `","events":[`...)
	var err error
	for i := range r.Events {
		if i > 0 {
			text = append(text, ',')
		}
		if text, err = appendEvent(text, &r.Events[i]); err != nil {
			return nil, ackproto.Errorf(ackproto.BadRequest, "event %d: %v", i+1, err)
		}
		if mayExhaustParser(r.Events[i].Data) {
			if _, err := wirefmt.ParseEvents(slices.Concat([]byte(`{"data":`), r.Events[i].Data, []byte("}"))); err != nil {
				return nil, ackproto.Errorf(ackproto.TooBig, "event %d: its Data nests deeper than %d levels", i+1, ackproto.MaxDepth)
			}
		}
	}
	if text = append(text, ']'); r.IdempotencyKey != "" {
		if text, err = jsontext.AppendQuote(append(text, `,"idempotency_key":`...), r.IdempotencyKey); err != nil {
			return nil, ackproto.Errorf(ackproto.BadRequest, "the idempotency key is not UTF-8")
		}
	}
	return append(text, `,"id":`...), nil
}

// mayExhaustParser reports whether data could nest close to the 10,000 levels at
// which the gateway takes a whole message for malformed.
func mayExhaustParser(data []byte) bool {
	const levels = 9000
	return len(data) > levels && bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > levels
}

func appendEvent(text []byte, event *ackproto.Event) (_ []byte, err error) {
	if text = append(text, '{'); event.Key != "" {
		if text, err = jsontext.AppendQuote(append(text, `"key":`...), event.Key); err != nil {
			return nil, errors.New("its Key is not UTF-8")
		}
		text = append(text, ',')
	}
	if event.Delete {
		return append(text, `"delete":true}`...), nil
	}
	if !utf8.Valid(event.Data) || !jsontext.Value(event.Data).IsValid(lenient) {
		return nil, errors.New("its Data must be one JSON value in UTF-8")
	}
	return append(append(append(text, `"data":`...), event.Data...), '}'), nil
}

// publishes are a socket's unanswered requests.
type publishes struct {
	mu      sync.Mutex
	pending map[uint64]*Pending
	bytes   int
	lastID  uint64
	room    chan struct{} // non-nil while a sender waits
	ended   bool
}

// add gives a request its id, or returns a channel to wait on before trying again.
func (all *publishes) add(p *Pending) (id uint64, room <-chan struct{}) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.ended || len(all.pending) >= maxUnanswered || all.bytes >= maxUnansweredBytes {
		if all.room == nil {
			all.room = make(chan struct{})
		}
		return 0, all.room
	}
	if all.pending == nil {
		all.pending = make(map[uint64]*Pending)
	}
	all.lastID++
	all.pending[all.lastID] = p
	all.bytes += p.size
	return all.lastID, nil
}

func (all *publishes) answer(m *ackproto.ServerMessage) {
	id, _ := strconv.ParseUint(string(m.ID), 10, 64) // no request has the id 0
	all.mu.Lock()
	defer all.mu.Unlock()
	p := all.pending[id]
	if p == nil {
		return
	}
	delete(all.pending, id)
	if all.bytes -= p.size; all.room != nil {
		close(all.room)
		all.room = nil
	}
	if m.Op == ackproto.OpError {
		p.err = refusal(m)
	} else {
		p.receipt = ackproto.Receipt{Epoch: m.Epoch, First: m.First, Last: m.Last, Duplicate: m.Duplicate}
	}
	close(p.done)
}

func (all *publishes) failAll(cause error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.ended = true
	err := fmt.Errorf("%w: %w", ackproto.Errorf(ackproto.Unavailable, "the outcome is unknown"), cause)
	for _, p := range all.pending {
		p.err = err
		close(p.done)
	}
	clear(all.pending)
}

package socket

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// Beyond this many unanswered publishes a socket is not read, which slows its
// client down through TCP.
const (
	maxPendingPublishes = 4096
	maxPendingBytes     = 8 << 20
)

// pendingPatience is how long a socket that also subscribes goes unread while
// none of its publishes is answered. They may be waiting for its own acks.
const pendingPatience = 100 * time.Millisecond

// publishing tracks the publishes of a socket that the hub has yet to answer.
type publishing struct {
	pending      atomic.Int64
	pendingBytes atomic.Int64
	stuck        atomic.Bool // pendingPatience ran out, and nothing has moved since
	progress     atomic.Pointer[chan struct{}]
}

// publish never waits for its answer, so a held request does not keep the
// socket's acks from being read.
func (c *conn) publish(m *ackproto.ClientMessage) error {
	if err := c.authorize((*auth.Grant).Publish, "publish", m.Topic); err != nil {
		return err
	}
	request := hub.Request{Topic: m.Topic, Events: m.Events, IdempotencyKey: m.IdempotencyKey}
	if c.grant != nil {
		request.Caller = c.grant.Subject()
	}
	outcome, answered := c.session.Publish(context.Background(), request, func() func(hub.Outcome) { return c.expectAnswer(m) })
	if !answered {
		c.awaitPending()
	} else if outcome.Err == nil {
		c.answer(m.ID, m.Topic, outcome)
	}
	return outcome.Err
}

// expectAnswer counts a publish as pending until the function that it returns
// is given the outcome.
func (c *conn) expectAnswer(m *ackproto.ClientMessage) func(hub.Outcome) {
	var size int64
	for i := range m.Events {
		size += int64(m.Events[i].Size())
	}
	c.pending.Add(1)
	c.pendingBytes.Add(size)
	id, topic := bytes.Clone(m.ID), m.Topic
	return func(outcome hub.Outcome) {
		c.answer(id, topic, outcome)
		c.pending.Add(-1)
		c.pendingBytes.Add(-size)
		c.stuck.Store(false)
		c.wakeReader()
	}
}

func (c *conn) answer(id []byte, topic string, outcome hub.Outcome) {
	if outcome.Err != nil {
		c.refuse(id, topic, outcome.Err)
		return
	}
	var buffer [128]byte
	c.session.Reply(wirefmt.AppendPublished(buffer[:0], id, outcome.Receipt))
}

func (c *conn) tooManyPending() bool {
	return (c.pending.Load() >= maxPendingPublishes || c.pendingBytes.Load() >= maxPendingBytes) && !c.stopped()
}

func (c *conn) awaitPending() {
	if !c.tooManyPending() {
		return
	}
	progress := make(chan struct{}, 1)
	c.progress.Store(&progress)
	c.paused.Store(true)
	for c.tooManyPending() && !c.stuck.Load() {
		var impatient <-chan time.Time
		if c.session.Subscribed() {
			impatient = time.After(pendingPatience)
		}
		select {
		case <-progress:
		case <-impatient:
			c.stuck.Store(true)
		}
	}
	c.heard()
	c.paused.Store(false)
	c.progress.Store(nil)
}

func (c *conn) wakeReader() {
	if progress := c.progress.Load(); progress != nil {
		select {
		case *progress <- struct{}{}:
		default:
		}
	}
}

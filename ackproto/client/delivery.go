package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// progressInterval is how often a busy reader acks without being asked, which
// keeps the gateway's ack_timeout from running out behind a long batch.
const progressInterval = time.Second

// errUnackable stops a named consumer whose inbox has ended. What it has not
// handled will be sent again, perhaps to its successor.
var errUnackable = errors.New("the events can no longer be acked")

// A delivery is a subscription's time on one socket.
type delivery struct {
	*Subscription
	socket *socket
	inbox  *inbox

	epoch      string
	unacked    uint64    // the last event handled, or 0 once that is acked
	quietSince time.Time // of the last ack, or the end of the last idle spell
}

// follow subscribes on a socket and handles its messages. It returns either what
// interrupted it from the gateway's side, or why the subscription must end.
func follow(ctx context.Context, s *Subscription, socket *socket) (interruption, err error) {
	d := &delivery{Subscription: s, socket: socket, inbox: socket.inboxes.add(s.topic)}
	d.subscribe()
	defer d.leave()
	for {
		messages, ended := d.inbox.take()
		if len(messages) == 0 && ended == nil {
			if err := d.idle(ctx); err != nil {
				return nil, err
			}
		}
		for i, message := range messages {
			if err := d.handle(ctx, message); errors.Is(err, errUnackable) {
				break
			} else if err != nil {
				return nil, err
			}
			messages[i] = nil
		}
		if ended != nil {
			return ended, nil
		}
	}
}

func (d *delivery) subscribe() {
	request := ackproto.ClientMessage{Op: ackproto.OpSubscribe, Topic: d.topic, Consumer: d.reader.Consumer}
	if d.reader.Consumer == "" && (d.begun || d.reader.Since != nil) {
		request.Since = new(d.position)
	}
	d.quietSince = time.Now()
	d.socket.send(request)
}

func (d *delivery) leave() {
	d.setSynced(nil)
	d.ack()
	if d.socket.inboxes.remove(d.topic) {
		d.socket.send(ackproto.ClientMessage{Op: ackproto.OpUnsubscribe, Topic: d.topic})
	}
}

func (d *delivery) idle(ctx context.Context) error {
	if d.reader.Consumer != "" {
		d.ack() // the gateway stores this position, so it should not have to ask
	}
	select {
	case <-d.inbox.wake:
		d.quietSince = time.Now()
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// mayHandle returns why no further handler may run.
func (d *delivery) mayHandle(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if d.reader.Consumer != "" && d.inbox.ended.Load() {
		return errUnackable
	}
	return nil
}

func (d *delivery) handle(ctx context.Context, m *ackproto.ServerMessage) error {
	if err := d.mayHandle(ctx); err != nil {
		return err
	}
	switch m.Op {
	case ackproto.OpSubscribed:
		return d.start(m.Policy, ackproto.Position{Epoch: m.Epoch, Seq: m.Seq})
	case ackproto.OpEvents:
		return d.events(ctx, m.Events)
	case ackproto.OpAckRequest:
		d.ack()
	case ackproto.OpGap:
		return d.gap(ackproto.Gap{Reason: m.Reason, Missed: m.Missed, Epoch: m.Epoch, Seq: m.Seq})
	case ackproto.OpSynced:
		return d.synced()
	case ackproto.OpNotice:
		if d.reader.OnNotice != nil {
			return d.reader.OnNotice(ackproto.Notice{Kind: m.Kind, Feed: m.Feed, State: m.State, Message: m.Message})
		}
	default:
	}
	return nil
}

func (d *delivery) start(policy ackproto.Policy, start ackproto.Position) error {
	if needed := d.reader.policy; needed != "" && policy != needed {
		return fmt.Errorf("the topic %q has the policy %s, not %s", d.topic, policy, needed)
	}
	d.epoch = start.Epoch
	// Only its gap moves a position past a hole. If the socket ends first, the gap is sent again.
	resuming := d.position.Epoch != ""
	if !resuming || d.reader.Consumer != "" {
		d.moveTo(start)
	}
	if !d.begun {
		d.begun = true
		close(d.started)
	}
	if resuming && policy == ackproto.Latest {
		// Such a topic cannot resume: a snapshot replaces whatever happened meanwhile.
		return d.gap(ackproto.Gap{Reason: ackproto.GapReset, Epoch: start.Epoch, Seq: start.Seq})
	}
	return nil
}

func (d *delivery) events(ctx context.Context, events []ackproto.Event) error {
	limit := d.reader.Limit
	if limit > 0 {
		events = events[:min(len(events), limit-d.handled)]
	}
	step := 1
	if d.reader.OnBatch != nil {
		step = max(step, len(events))
	}
	for batch := range slices.Chunk(events, step) {
		if err := d.mayHandle(ctx); err != nil {
			return err
		}
		if err := d.process(batch); err != nil {
			return err
		}
	}
	if limit > 0 && d.handled == limit {
		return errStopped
	}
	return nil
}

func (d *delivery) process(batch []ackproto.Event) (err error) {
	after := ackproto.Position{Epoch: d.epoch, Seq: batch[len(batch)-1].Seq}
	if d.reader.OnBatch != nil {
		err = d.reader.OnBatch(batch, after)
	} else {
		err = d.reader.OnEvent(batch[0], after)
	}
	if err != nil {
		return err
	}
	d.handled += len(batch)
	d.moveTo(after)
	if d.unacked = after.Seq; time.Since(d.quietSince) >= progressInterval {
		d.ack()
	}
	return nil
}

func (d *delivery) gap(gap ackproto.Gap) error {
	if d.reader.OnGap == nil {
		return &GapError{d.topic, gap}
	}
	if gap.Reason == ackproto.GapReset {
		d.setSynced(nil)
	}
	if err := d.reader.OnGap(gap); err != nil {
		return err
	}
	if gap.Epoch != "" {
		d.epoch = gap.Epoch
		d.moveTo(ackproto.Position{Epoch: gap.Epoch, Seq: gap.Seq})
	}
	return nil
}

func (d *delivery) synced() error {
	d.backoff.reset()
	if d.reader.beforeLive != nil {
		if err := d.reader.beforeLive(); err != nil {
			return err
		}
	}
	d.setSynced(d.inbox)
	if d.reader.OnSynced == nil {
		return nil
	}
	return d.reader.OnSynced()
}

// ack confirms all that has been handled. It never repeats an ack, which would
// count against the gateway's limit on the message rate.
func (d *delivery) ack() {
	if d.unacked != 0 && !d.inbox.ended.Load() {
		d.socket.send(ackproto.ClientMessage{Op: ackproto.OpAck, Topic: d.topic, Seq: d.unacked})
		d.unacked, d.quietSince = 0, time.Now()
	}
}

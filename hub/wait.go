package hub

import (
	"errors"
	"math"
	"time"
)

// wait holds a topic's publishers while any reader's queue is full. A connected
// reader misses nothing.
type wait struct{ ordered }

// onFull leaves the request held until the reader acks, or is cut for not acking.
func (wait) onFull(*subscription, load, time.Duration) time.Duration { return never }

// fits also keeps all that the reader has not acked within the retention.
func (wait) fits(s *subscription, adding load) bool {
	t := s.topic
	unacked, bytesFit := t.gate.measure(s.acked(), load{t.rule.Retain, t.rule.RetainBytes}, adding)
	retained := unacked == 0 || bytesFit && unacked+adding.events <= t.rule.Retain
	switch {
	case s.live():
		return s.queueFits(adding, &s.session.waitBytes) && retained
	case s.syncing: // catching up does not count against the queue
		return retained
	default: // other nodes' events have pushed it off its queue, but it still holds this node's publishers
		queued, _ := t.gate.measure(s.position, load{t.rule.Queue, math.MaxInt32}, adding)
		return queued+adding.events-s.room() <= t.rule.Queue && retained
	}
}

func (wait) onMoved(s *subscription, _ time.Duration) { s.countQueue(&s.session.waitBytes) }

// onPressure frees the log only where the reader can get it back from the Store.
func (w wait) onPressure(s *subscription) {
	if s.topic.sequencer.keepsLog() {
		w.catchUp(s)
	}
}

func (wait) needs(s *subscription) uint64 {
	if s.live() || !s.topic.sequencer.keepsLog() {
		return s.acked() + 1
	}
	return math.MaxUint64
}

func (wait) promises() bool { return true }

func (w wait) checkRule(r Rule) error {
	if r.Public {
		return errors.New("a wait topic cannot be public, since any reader could hold its publishers")
	}
	return w.ordered.checkRule(r)
}

func (w wait) checkSubscribe(options *SubscribeOptions) error {
	if options.NoAcks {
		return badRequest(`a wait topic needs acks: leave out "ack":false`)
	}
	return w.ordered.checkSubscribe(options)
}

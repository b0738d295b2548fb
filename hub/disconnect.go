package hub

import (
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// disconnect cuts the reader whose queue is full. It resumes from the log, and
// nobody else is held up.
type disconnect struct{ ordered }

// onFull cuts the reader as soon as the overflow is its own doing.
func (d disconnect) onFull(s *subscription, adding load, arrived time.Duration) time.Duration {
	now := s.topic.hub.now()
	if graceEnds := d.graceEnds(s, adding, arrived); graceEnds > now {
		return graceEnds
	}
	s.topic.gate.noteCut(now-arrived, now)
	s.cut(ackproto.CauseQueueFull)
	return never
}

// A queue that fills faster than this says more about the publisher than about
// the reader. Publishers are slowed to this pace before a reader is cut, which
// costs them at most 0.26 s with the default queue.
const (
	burstEventsPerMilli = 250
	burstBytesPerMilli  = 64 << 10
)

// graceEnds returns the time from which an overflow is neither the gateway's
// doing nor a burst's.
func (disconnect) graceEnds(s *subscription, adding load, arrived time.Duration) time.Duration {
	t := s.topic
	stalledAt, stalled := s.stalledAt()
	if !stalled {
		// The gateway owes it a write. That may fill its socket, of which no topic is told.
		return t.hub.now() + briefBlock
	}
	// While the gateway sweeps, acks may lie unread.
	acksRead := stalledAt + 2*s.session.SweepTime()
	if t.gate.suspects(s.startedAt) {
		return acksRead
	}
	if s.window.Room() > 0 {
		acksRead += briefBlock // only its socket is full
	}
	// Time that the request spent behind other readers does not count against this one.
	filledFrom := max(arrived, stalledAt)
	if s.position < t.head() {
		filledFrom = min(filledFrom, t.history.log.AcceptedAt(s.position+1))
	}
	events := min(int(t.head()-s.position)+adding.events, t.rule.Queue)
	bytes := min(s.queueBytes+adding.bytes, t.hub.limits.QueueBytes)
	burst := time.Duration(max(int64(events/burstEventsPerMilli), bytes/burstBytesPerMilli)) * time.Millisecond
	return max(filledFrom+burst, acksRead)
}

func (disconnect) fits(s *subscription, adding load) bool {
	return !s.live() || s.queueFits(adding, &s.session.disconnectBytes)
}

func (disconnect) onMoved(s *subscription, _ time.Duration) { s.countQueue(&s.session.disconnectBytes) }

// onPressure cuts the reader, unless it can get its queue back from the Store.
func (d disconnect) onPressure(s *subscription) {
	if s.topic.sequencer.keepsLog() {
		d.catchUp(s)
	} else {
		s.cut(ackproto.CauseQueueFull)
	}
}

func (disconnect) needs(s *subscription) uint64 { return s.queuedFrom() }

func (disconnect) promises() bool { return false }

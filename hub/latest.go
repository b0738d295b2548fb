package hub

import (
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

const (
	// What is in the window cannot be skipped, so under Latest it holds about
	// this much of the reader's work, plus the round trip.
	windowTime = 250 * time.Millisecond
	// firstLatestWindow suits the slowest reader; a fast one outgrows it in a
	// few round trips.
	firstLatestWindow = 4
	windowGrowth      = 4
	maxRoundTrip      = time.Second
	// A write that takes no longer than this says nothing about the reader.
	briefBlock = 50 * time.Millisecond
)

// followPaceLocked sizes the window by how the reader has done since it was
// asked. Time in which nothing was asked of it does not count.
func (s *subscription) followPaceLocked(asked ask, now time.Duration) {
	w := &s.window
	took := max(now-asked.at, time.Microsecond)
	answered := w.acked >= asked.sent
	if answered && s.session.roundTrip.Load() != 0 {
		s.session.SetRoundTrip(took)
	}
	roundTrip := min(time.Duration(s.session.roundTrip.Load()), maxRoundTrip)
	target := windowTime + s.session.sweeper.slowest()
	if took > target+roundTrip {
		processed := float64(w.acked - asked.acked)
		w.limit = max(1, min(w.limit, int(processed*float64(target+roundTrip)/float64(took))))
	} else if answered {
		// The shortest round trip may hide some work, so a little is assumed.
		worked := max(took-roundTrip, took/8)
		fits := int(float64(asked.tested) * float64(target) / float64(worked))
		w.limit = max(w.limit, min(fits, windowGrowth*w.limit, s.topic.rule.Window))
	}
}

// tooSlowLocked reports whether events are waiting for the reader itself.
func (s *subscription) tooSlowLocked(now time.Duration) bool {
	t := s.topic
	waiting := t.log.head - s.cursor
	since, stalled := s.stalledAtLocked()
	return stalled && waiting > 0 && (s.window.room() == 0 || now-since > briefBlock ||
		waiting > uint64(t.rule.Window) || t.log.bytesAfter(s.cursor) > flushBytes)
}

// fallBehindLocked takes the reader off the log. It is served from the keyed
// state until nothing there is news to it.
func (s *subscription) fallBehindLocked() {
	s.live, s.backlog = false, newBacklog(s.cursor)
}

func (s *subscription) beginSnapshotLocked() {
	t := s.topic
	s.cursor, s.offered = t.log.head, t.log.head
	s.live = t.state.current() == 0
	if !s.live {
		s.backlog = newSnapshot(t.state, t.log.head)
		t.rule.offered.Add(s.backlog.waiting)
	}
}

// deletesSentLocked returns the Seq up to which the reader needs no delete.
func (s *subscription) deletesSentLocked() uint64 {
	switch {
	case s.backlog != nil:
		return s.backlog.deletesSent()
	case s.live:
		return s.cursor
	default:
		return s.topic.log.head
	}
}

// settleBacklogLocked counts what newer events have made stale.
func (s *subscription) settleBacklogLocked() {
	t := s.topic
	s.offerLocked(t.log.head)
	if skipped := s.backlog.settle(t.state, t.log.head); skipped > 0 {
		t.rule.skipped.Add(skipped)
		if s.gap == nil {
			s.gap = &ackproto.Gap{Reason: ackproto.GapSkipped}
		}
		s.gap.Missed += skipped
	}
}

func (s *subscription) sendBacklogLocked(b *batch, now time.Duration) {
	t := s.topic
	room := s.roomLocked()
	if room == 0 {
		return
	}
	s.settleBacklogLocked()
	s.sendGapLocked(b)
	message := b.beginEvents()
	lapped := s.backlog.take(t.state, func(event *stamped) bool {
		if message.count == room || !message.fits(event.text) {
			return false
		}
		message.addRun(event.text, 1)
		s.sentLocked(span{event.seq, event.seq}, now)
		return true
	})
	s.window.unaskedBytes += message.end(t.name)
	if s.backlog.waiting == 0 {
		s.live, s.cursor, s.backlog = true, t.log.head, nil
		s.audience.needed = min(s.audience.needed, s.neededLocked())
	}
	if lapped || s.live {
		s.sendSyncedLocked(b, now)
	}
}

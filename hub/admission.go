package hub

import (
	"math"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A publisher is held for one of two reasons: the gateway has not yet sent what
// it accepted before, or a reader's queue is full. This file decides which, and
// what the topic's policy makes of a full queue.

// leadBytes is how far publishers may run ahead of the sweeps, beside half a window.
const leadBytes = 512 << 10

// A queue that fills faster than this says more about the publisher than about
// the reader. Under Disconnect, publishers are slowed to this pace before a
// reader is cut, which costs them at most 0.26 s with the default queue.
const (
	burstEventsPerMilli = 250
	burstBytesPerMilli  = 64 << 10
)

// admission is the part of a topic that deals with publishers who must wait.
type admission struct {
	held         []*request // in order of arrival
	heldCount    int        // with their duplicates
	pendingBytes int64      // of requests that are held or being stored

	blocker *subscription // whose progress may admit held[0]
	retryAt time.Duration // when the passing of time may

	// Every reader has room for the log to grow to these, so most requests are
	// admitted without a look at any reader.
	safeHead uint64
	safeEnd  int64
}

// admitsLocked reports whether r can be written now. Under Disconnect it cuts
// the readers that have no room for it.
func (t *topic) admitsLocked(r *request) bool {
	t.blocker, t.retryAt = nil, never
	var storing load
	if t.stored != nil {
		storing = t.stored.admitted
	}
	if t.aheadOfSweepsLocked() || storing.bytes >= maxStoringBytes {
		return false
	}
	adding := load{storing.events + len(r.events), storing.bytes + r.size}
	if t.latest() || t.log.head+uint64(adding.events) <= t.safeHead && t.log.end+adding.bytes <= t.safeEnd {
		return true
	}
	t.liftSafeBoundsLocked()
	now := t.hub.now()
	for s := range t.subscriptionsLocked() {
		if s.fitsLocked(adding) {
			continue
		}
		if t.rule.Policy == ackproto.Disconnect && storing.events == 0 {
			at := s.answerableAtLocked(adding, r.arrived, now)
			if at <= now {
				s.cutLocked(ackproto.CauseQueueFull)
				continue
			}
			t.retryAt = min(t.retryAt, at)
		}
		// Acks tend to return in the order of the sweep, so waiting for the
		// last of these readers saves looking at them all again and again.
		t.blocker = s
		s.askSoonLocked()
	}
	t.wakeByLocked(t.retryAt)
	return t.blocker == nil
}

// liftSafeBoundsLocked precedes a call of fitsLocked for every reader.
func (t *topic) liftSafeBoundsLocked() { t.safeHead, t.safeEnd = math.MaxUint64, math.MaxInt64 }

// A load is an amount of events.
type load struct {
	events int
	bytes  int64
}

// lead returns how far publishers may run ahead of the sweeps. With half a
// window a sweep, a reader that acks within two sweeps never runs dry.
func (t *topic) lead() load { return load{(t.rule.Window + 1) / 2, leadBytes} }

func (t *topic) aheadOfSweepsLocked() bool {
	lead := t.lead()
	for _, a := range t.audiences {
		if t.log.head-a.sweptHead >= uint64(lead.events) || t.log.end-a.sweptEnd >= lead.bytes {
			return true
		}
	}
	return false
}

// fitsLocked reports whether the reader can take more events, and lowers the
// topic's safe bounds to what it can take at least.
func (s *subscription) fitsLocked(adding load) bool {
	t := s.topic
	within := func(from uint64, events int, bytes int64) (load, bool) {
		used := load{int(t.log.head - from), t.log.bytesAfter(from)}
		t.safeHead = min(t.safeHead, from+uint64(events))
		t.safeEnd = min(t.safeEnd, t.log.end+min(bytes-used.bytes, math.MaxInt32))
		return used, used.bytes+adding.bytes <= bytes
	}
	fits := true
	if t.rule.Policy == ackproto.Wait {
		unacked, bytesFit := within(s.ackedLocked(), t.rule.Retain, t.rule.RetainBytes)
		fits = unacked.events == 0 || bytesFit && unacked.events+adding.events <= t.rule.Retain
	}
	if !s.live {
		return s.replayFitsLocked(adding) && fits
	}
	s.weighLocked()
	otherQueues := s.session.queueBytes.Load() - s.queueBytes
	waiting, bytesFit := within(s.cursor, t.rule.Queue, t.hub.limits.QueueBytes-otherQueues)
	room := s.roomLocked()
	if !bytesFit && room == 0 && s.window.room() > 0 {
		s.lineUpLocked() // only the socket is full, so no ack need come: look again when it has drained
	}
	return fits && waiting.events+adding.events-room <= t.rule.Queue && (bytesFit || waiting.events == 0 && room > 0)
}

// answerableAtLocked returns the time from which an overflow is the reader's
// doing, rather than the gateway's or a burst's.
func (s *subscription) answerableAtLocked(adding load, arrived, now time.Duration) time.Duration {
	t := s.topic
	stalledAt, stalled := s.stalledAtLocked()
	if !stalled {
		return never
	}
	// Time that the request spent behind other readers does not count against this one.
	filledFrom := max(arrived, stalledAt)
	if s.cursor < t.log.head {
		filledFrom = min(filledFrom, now-t.ageLocked(s.cursor+1))
	}
	events := min(int(t.log.head-s.cursor)+adding.events, t.rule.Queue)
	bytes := min(s.queueBytes+adding.bytes, t.hub.limits.QueueBytes)
	burst := time.Duration(max(int64(events/burstEventsPerMilli), bytes/burstBytesPerMilli)) * time.Millisecond
	// While the gateway sweeps, acks may lie unread.
	return max(filledFrom+burst, stalledAt+2*s.session.sweeper.slowest())
}

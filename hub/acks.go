package hub

import (
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

const (
	// lazyAsk is how long events may go without an ack request when nothing
	// needs the answer. Acks cost as much as sends, so quiet topics ask rarely.
	lazyAsk = 8 * time.Second
	// consumerAsk bounds what a named consumer gets twice after a crash.
	consumerAsk = 500 * time.Millisecond
)

func (s *subscription) patience() time.Duration {
	patience := min(lazyAsk, s.topic.rule.AckTimeout/2)
	if s.consumer != nil {
		return min(patience, consumerAsk)
	}
	return patience
}

// askSoonLocked has the reader asked about all that it has been sent.
func (s *subscription) askSoonLocked() {
	if s.window.unasked() > 0 {
		s.window.urgent = true
		s.lineUpLocked()
	}
}

// askLocked adds an ack request if one is due. fresh is how many events the
// batch carries.
func (s *subscription) askLocked(b *batch, now time.Duration, fresh int) {
	t, w := s.topic, &s.window
	if w.unasked() == 0 {
		return
	}
	if w.askDue() || t.blocker == s || now-w.unaskedSince >= s.patience() {
		if s.backlog != nil {
			fresh = w.length()
		}
		b.add(wirefmt.AppendAckRequest(b.text, t.name, w.ask(now, fresh)))
	}
	t.watchReadersLocked(min(s.askDeadlineLocked(), s.ackDeadlineLocked()))
}

// askDeadlineLocked returns when an ack request goes out on its own. Until
// then it may ride with events.
func (s *subscription) askDeadlineLocked() time.Duration {
	if s.window.unasked() == 0 || s.window.urgent {
		return never
	}
	return s.window.unaskedSince + s.patience()*9/8
}

func (s *subscription) ackDeadlineLocked() time.Duration {
	if len(s.window.asks) == 0 {
		return never
	}
	askedAt, progressAt := s.window.asks[0].at, s.window.progressAt
	// A reader that takes its socket's messages in order may still be busy with
	// another topic's, and not have come to the request.
	if time.Duration(s.session.ackedSentAt.Load()) <= askedAt {
		progressAt = max(progressAt, time.Duration(s.session.ackedAt.Load()))
	}
	return max(askedAt, progressAt) + s.topic.rule.AckTimeout
}

// checkLocked acts on the reader's deadlines, and returns the next one.
func (s *subscription) checkLocked(now time.Duration) (next time.Duration) {
	if now >= s.ackDeadlineLocked() {
		s.cutLocked(ackproto.CauseAckTimeout)
		return never
	}
	if now >= s.askDeadlineLocked() {
		s.askSoonLocked()
	}
	return min(s.askDeadlineLocked(), s.ackDeadlineLocked())
}

func (s *subscription) ack(seq uint64) bool {
	t := s.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.ended {
		return false
	}
	now := t.hub.now()
	freed := s.window.ack(seq, now)
	if freed == 0 {
		return false
	}
	t.rule.acked.Add(freed)
	s.session.ackedSentAt.Store(int64(s.window.oldestSentAt()))
	s.session.ackedAt.Store(int64(now))
	if t.latest() && len(s.window.asks) > 0 {
		s.followPaceLocked(s.window.asks[0], now)
	}
	for ask, ok := s.window.answered(); ok; ask, ok = s.window.answered() {
		t.hub.observer.AckLatency(t.rule.Match, now-ask.at)
	}
	if s.consumer != nil && !s.resetting {
		s.consumer.Advance(ackproto.Position{Epoch: t.epoch, Seq: s.ackedLocked()})
	}
	if t.blocker == s {
		t.admitHeldLocked()
	}
	if s.hasWorkLocked() || s.consumer != nil { // a drain may be waiting for a consumer's ack
		s.lineUpLocked()
	}
	return true
}

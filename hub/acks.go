package hub

import (
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// This file is a subscription's side of acks: when to ask for one, what one does,
// and when the reader has taken too long.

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

// askSoon has the reader asked about all that it has been sent.
func (s *subscription) askSoon() {
	if s.window.Hurry() {
		s.schedule()
	}
}

// ask adds an ack request if one is due. fresh is how many events the batch carries.
func (s *subscription) ask(b *batch, now time.Duration, fresh int) {
	t, w := s.topic, &s.window
	since, unasked := w.Unasked()
	if !unasked {
		return
	}
	if w.AskDue() || t.gate.blockedBy(s) || now-since >= s.patience() {
		if !s.live() && w.Room() == 0 || s.syncing { // it is behind, so it has had no leisure
			fresh = w.Len()
		}
		b.add(wirefmt.AppendAckRequest(b.text, t.name, w.Ask(now, fresh)))
	}
	t.upkeep.watchReaders(min(s.askDeadline(), s.ackDeadline()))
}

// askDeadline returns when an ack request goes out on its own. Before that time,
// it is only added to a write of events.
func (s *subscription) askDeadline() time.Duration {
	if since, unasked := s.window.Unasked(); unasked && !s.window.AskDue() {
		return since + s.patience()*9/8
	}
	return never
}

func (s *subscription) ackDeadline() time.Duration {
	ask := s.window.Unanswered()
	if ask == nil {
		return never
	}
	progressAt := s.window.ProgressAt()
	// A reader that takes its socket's messages in order may still be busy with
	// earlier ones, and not have come to the request.
	if time.Duration(s.session.progressSentAt.Load()) <= ask.At {
		progressAt = max(progressAt, time.Duration(s.session.progressAt.Load()))
	}
	return max(ask.At, progressAt) + s.topic.rule.AckTimeout
}

// checkDeadlines acts on those that have passed, and returns the next.
func (s *subscription) checkDeadlines(now time.Duration) (next time.Duration) {
	if now >= s.ackDeadline() {
		s.cut(ackproto.CauseAckTimeout)
		return never
	}
	if now >= s.askDeadline() {
		s.askSoon()
	}
	return min(s.askDeadline(), s.ackDeadline())
}

// ack reports whether it freed anything.
func (s *subscription) ack(seq uint64) bool {
	t, now := s.topic, s.topic.hub.now()
	if s.ended() {
		return false
	}
	freed := s.window.Ack(seq, now)
	if freed == 0 {
		return false
	}
	t.account.acked.Add(freed)
	s.session.progressed(s.window.OldestSentAt(), now)
	if asked := s.window.Unanswered(); asked != nil {
		t.rule.policy.onAck(s, asked, now)
	}
	s.window.DropAnswered(func(askedAt time.Duration) { t.hub.observer.AckLatency(t.account.match, now-askedAt) })
	if s.scheduleIfReady(); s.consumer != nil {
		if s.cursor != (awaitReset{}) {
			s.consumer.Advance(ackproto.Position{Epoch: t.epoch, Seq: s.acked()})
		}
		s.schedule() // a drain may be waiting for this ack
	}
	return true
}

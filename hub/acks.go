package hub

import (
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/window"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// acks is the part of a subscription that knows what the reader has not confirmed:
// when to ask for an ack, what one does, and when the reader has taken too long.
type acks struct {
	reader   *subscription
	window   window.Window
	consumer Consumer // nil unless the Store keeps the reader's position
}

const (
	// lazyAsk is how long events may go without an ack request when nothing
	// needs the answer. Acks cost as much as sends, so quiet topics ask rarely.
	lazyAsk = 8 * time.Second
	// consumerAsk bounds what a named consumer gets twice after a crash.
	consumerAsk = 500 * time.Millisecond
)

func (a *acks) patience() time.Duration {
	patience := min(lazyAsk, a.reader.topic.rule.AckTimeout/2)
	if a.consumer != nil {
		return min(patience, consumerAsk)
	}
	return patience
}

// askSoon has the reader asked about all that it has been sent.
func (a *acks) askSoon() {
	if a.window.Hurry() {
		a.reader.schedule()
	}
}

// ask adds an ack request if one is due. fresh is how many events the batch carries.
func (a *acks) ask(b *batch, now time.Duration, fresh int) {
	s, t, w := a.reader, a.reader.topic, &a.window
	since, unasked := w.Unasked()
	if !unasked {
		return
	}
	if w.AskDue() || t.gate.blockedBy(s) || now-since >= a.patience() {
		if !s.live() && w.Room() == 0 || s.syncing { // it is behind, so it has had no leisure
			fresh = w.Len()
		}
		b.add(wirefmt.AppendAckRequest(b.text, t.name, w.Ask(now, fresh)))
	}
	t.upkeep.watchReaders(min(a.askDeadline(), a.ackDeadline()))
}

// askDeadline returns when an ack request goes out on its own. Before that time,
// it is only added to a write of events.
func (a *acks) askDeadline() time.Duration {
	if since, unasked := a.window.Unasked(); unasked && !a.window.AskDue() {
		return since + a.patience()*9/8
	}
	return never
}

func (a *acks) ackDeadline() time.Duration {
	ask := a.window.Unanswered()
	if ask == nil {
		return never
	}
	progressAt := a.window.ProgressAt()
	// A reader that takes its socket's messages in order may still be busy with
	// earlier ones, and not have come to the request.
	if time.Duration(a.reader.session.progressSentAt.Load()) <= ask.At {
		progressAt = max(progressAt, time.Duration(a.reader.session.progressAt.Load()))
	}
	return max(ask.At, progressAt) + a.reader.topic.rule.AckTimeout
}

// checkDeadlines acts on those that have passed, and returns the next.
func (a *acks) checkDeadlines(now time.Duration) (next time.Duration) {
	if now >= a.ackDeadline() {
		a.reader.cut(ackproto.CauseAckTimeout)
		return never
	}
	if now >= a.askDeadline() {
		a.askSoon()
	}
	return min(a.askDeadline(), a.ackDeadline())
}

// ack reports whether it freed anything.
func (a *acks) ack(seq uint64) bool {
	s, t := a.reader, a.reader.topic
	now := t.hub.now()
	freed := a.window.Ack(seq, now)
	if freed == 0 {
		return false
	}
	t.account.acked.Add(freed)
	s.session.progressed(a.window.OldestSentAt(), now)
	if asked := a.window.Unanswered(); asked != nil {
		t.rule.policy.onAck(s, asked, now)
	}
	a.window.DropAnswered(func(askedAt time.Duration) { t.hub.observer.AckLatency(t.account.match, now-askedAt) })
	if s.scheduleIfReady(); a.consumer != nil {
		if s.cursor != (awaitReset{}) {
			a.consumer.Advance(ackproto.Position{Epoch: t.epoch, Seq: s.acked()})
		}
		s.schedule() // a drain may be waiting for this ack
	}
	return true
}

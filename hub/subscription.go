package hub

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/eventlog"
	"github.com/spillway-gateway/spillway/hub/internal/view"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// A subscription is one reader of one topic: a cursor, its acks, and the counts
// by which every event that it is offered ends in exactly one outcome.
type subscription struct {
	session *Session
	topic   *topic
	cursor  cursor
	acks

	position uint64 // Seq of the last event taken from the log
	offered  uint64 // events up to this Seq have been counted as offered

	noAcks    bool
	syncing   bool   // "synced" is still to be sent
	scheduled bool   // it is in session.ready
	noticed   uint32 // the version of the last notice that it was sent

	gap        *ackproto.Gap // to be sent before any event
	queueBytes int64         // its share of one of the session's sums
	viewer     *viewer       // nil without a view

	audience  *audience
	place     int // in audience.subscriptions
	startedAt time.Duration
	onEnd     func()
}

func (s *subscription) live() bool      { return s.cursor == live{} }
func (s *subscription) ended() bool     { return s.cursor == ended{} }
func (s *subscription) replaying() bool { _, ok := s.cursor.(*replay); return ok }

func (s *subscription) filter() view.Filter {
	if s.viewer == nil {
		return view.Filter{}
	}
	return s.viewer.filter
}

// join adds a live subscription to its session and its topic, and answers it.
func (s *subscription) join(start uint64) error {
	t := s.topic
	if t.forgotten {
		return errRuleChanged
	}
	if err := s.session.add(s); err != nil {
		return err
	}
	s.cursor, s.syncing, s.window.Limit = live{}, true, t.rule.policy.firstWindow(t.rule)
	t.readers.place(s)
	t.gate.forgetRoom()
	s.session.Reply(wirefmt.AppendSubscribed(nil, t.name, t.rule.Policy, ackproto.Position{Epoch: t.epoch, Seq: start}))
	s.schedule()
	return nil
}

func (s *subscription) setCursor(next cursor) {
	t := s.topic
	s.cursor.close()
	s.cursor = next
	t.readers.place(s)
	if s.live() {
		t.gate.forgetRoom()
	} else {
		t.rule.policy.onMoved(s, 0) // it has no queue now
	}
}

// reset gives up the reader's position, which cannot be continued.
func (s *subscription) reset() {
	s.topic.account.abandoned.Add(s.cursor.waiting(s))
	s.setCursor(awaitReset{})
	s.position, s.offered, s.syncing, s.gap = 0, 0, true, nil
	s.window.Hurry()
	s.schedule()
}

// end ends the subscription, and tells the client the reason if there is one.
func (s *subscription) end(reason string) {
	t := s.topic
	if s.ended() {
		return
	}
	t.account.abandoned.Add(s.cursor.waiting(s))
	t.account.unconfirmed.Add(uint64(s.window.Len()))
	s.setCursor(ended{})
	s.session.remove(s)
	if s.consumer != nil {
		s.consumer.Release()
	}
	if s.onEnd != nil {
		s.onEnd()
	}
	if reason != "" {
		s.session.Reply(wirefmt.AppendUnsubscribed(nil, t.name, reason))
	}
}

// cut ends the subscription and has its socket closed.
func (s *subscription) cut(cause ackproto.Cause) {
	s.end("")
	s.session.conn.Stop(cause, s.topic.name)
}

// The queue.

// room returns how many events the reader can be sent now.
func (s *subscription) room() int {
	switch {
	case s.session.blocked():
		return 0
	case s.noAcks:
		return math.MaxInt32
	default:
		return s.window.Room()
	}
}

// stalledAt reports whether, and since when, events would wait for the reader itself.
func (s *subscription) stalledAt() (since time.Duration, stalled bool) {
	if ask := s.window.Unanswered(); ask != nil && s.window.Room() == 0 {
		return ask.At, true
	}
	return time.Duration(s.session.blockedAt.Load()), s.session.blocked()
}

// acked returns the Seq up to which a reader of the log needs nothing more.
func (s *subscription) acked() uint64 {
	if s.window.Len() > 0 && s.cursor != (awaitReset{}) { // whose window is of another log
		return s.window.First() - 1
	}
	return s.position
}

// queuedFrom returns the Seq at which the reader's queue starts, if it has one.
func (s *subscription) queuedFrom() uint64 {
	if s.live() {
		return s.position + 1
	}
	return math.MaxUint64
}

// countQueue brings the subscription's share of sum, the size of its socket's
// queues under one policy, up to date.
func (s *subscription) countQueue(sum *atomic.Int64) {
	t := s.topic
	var bytes int64
	if s.live() && s.position < t.head() && s.room() == 0 {
		bytes = t.history.log.BytesAfter(s.position)
	}
	if bytes != s.queueBytes {
		sum.Add(bytes - s.queueBytes)
		s.queueBytes = bytes
	}
	if bytes > 0 {
		t.gate.limitBytes(t.hub.limits.QueueBytes - sum.Load())
	}
}

// queueFits reports whether a live reader's queue can take more events.
func (s *subscription) queueFits(adding load, sum *atomic.Int64) bool {
	t := s.topic
	s.countQueue(sum)
	otherQueues := sum.Load() - s.queueBytes
	queued, bytesFit := t.gate.measure(s.position, load{t.rule.Queue, t.hub.limits.QueueBytes - otherQueues}, adding)
	room := s.room()
	if !bytesFit && room == 0 && s.window.Room() > 0 {
		s.schedule() // only the socket is full, so no ack need come: look again when it has drained
	}
	return queued+adding.events-room <= t.rule.Queue && (bytesFit || queued == 0 && room > 0)
}

// Outcomes.

// offer counts the events up to seq as offered.
func (s *subscription) offer(seq uint64) {
	if seq > s.offered {
		s.topic.account.offered.Add(seq - s.offered)
		s.offered = seq
	}
}

// skip counts events that newer ones have replaced, and adds them to the next gap.
func (s *subscription) skip(count uint64) {
	if count == 0 {
		return
	}
	s.topic.account.skipped.Add(count)
	if s.gap == nil {
		s.gap = &ackproto.Gap{Reason: ackproto.GapSkipped}
	}
	s.gap.Missed += count
}

func (s *subscription) sent(first, last uint64, bytes int, now time.Duration) {
	if s.noAcks {
		s.topic.account.sent.Add(last - first + 1)
	} else {
		s.window.Add(first, last, bytes, now)
	}
}

// Sending.

// sweep takes note of what has been published.
func (s *subscription) sweep(now time.Duration) {
	if _, walking := s.cursor.(walk); walking || s.live() {
		s.offer(s.topic.head())
	}
	s.topic.rule.policy.onMoved(s, now)
	s.scheduleIfReady()
}

func (s *subscription) scheduleIfReady() {
	if s.cursor.ready(s) || s.window.AskDue() || s.noticed != s.topic.notices.version {
		s.schedule()
	}
}

// schedule has the session's sweeper call fill.
func (s *subscription) schedule() {
	if !s.scheduled && !s.ended() {
		s.scheduled = true
		s.session.scheduleSubscription(s)
	}
}

// fill adds what the reader is due to its session's batch, and reports whether
// more is ready. It takes the mutex.
func (s *subscription) fill(b *batch, now time.Duration) (more bool) {
	t := s.topic
	t.lock()
	defer t.unlock()
	if s.scheduled = false; s.ended() {
		return false
	}
	if s.noticed != t.notices.version {
		s.noticed = t.notices.send(b, s.noticed)
	}
	unacked := s.window.Len()
	if s.gap != nil && s.gap.Reason != ackproto.GapSkipped {
		s.sendGap(b)
	}
	s.cursor.send(s, b, now)
	t.rule.policy.onMoved(s, now)
	s.ask(b, now, s.window.Len()-unacked)
	s.scheduleIfReady()
	return s.scheduled
}

func (s *subscription) sendGap(b *batch) {
	if s.gap != nil {
		b.add(wirefmt.AppendGap(b.text, s.topic.name, *s.gap))
		s.gap = nil
	}
}

func (s *subscription) sendSynced(b *batch, now time.Duration) {
	if t := s.topic; s.syncing {
		s.syncing = false
		b.add(wirefmt.AppendSynced(b.text, t.name))
		t.hub.observer.CaughtUp(t.account.match, now-s.startedAt)
	}
}

// sendLog sends the events after the position that the window and the batch have room for.
func (s *subscription) sendLog(b *batch, log *eventlog.Log, now time.Duration) {
	message := b.beginEvents()
	first := s.position + 1
	for room := s.room(); message.count < room && s.position < log.Head(); {
		run, count := log.Run(s.position+1, room-message.count, b.room())
		if count == 0 {
			if run, count = log.At(s.position+1), 1; !message.fits(run) {
				break
			}
		}
		message.addRun(run, count)
		s.position += uint64(count)
	}
	if message.count > 0 {
		s.offer(s.position)
		s.sent(first, s.position, b.size-message.firstSize, now)
		message.end(s.topic, true)
	}
}

// unfinished reports whether a draining socket should stay open for this reader.
// It takes the mutex.
func (s *subscription) unfinished() bool {
	s.topic.lock()
	defer s.topic.unlock()
	if s.viewer != nil {
		s.viewer.hurry(s)
	}
	if s.consumer != nil && s.window.Len() > 0 && !s.ended() {
		s.askSoon()
		return true
	}
	return !s.ended() && (s.syncing || s.replaying() || s.cursor.waiting(s) > 0)
}

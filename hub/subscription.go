package hub

import (
	"math"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// A subscription is one reader's cursor into a topic. The topic's mutex guards
// it. Every event that it is offered ends in exactly one outcome.
type subscription struct {
	session  *Session
	topic    *topic
	audience *audience
	place    int // in audience.subscriptions

	// A live subscription follows the log near its head, and the events after
	// cursor are its queue. Any other is catching up, from the log or, under
	// Latest, through its backlog.
	live    bool
	cursor  uint64 // Seq of the last event taken from the log
	offered uint64 // events up to this Seq have been counted as offered
	backlog *backlog
	window  window

	noAcks    bool
	syncing   bool // "synced" is still to be sent
	resetting bool // a reset is to be sent once the window is empty
	linedUp   bool // it is in session.ready
	ended     bool

	gap        *ackproto.Gap // to be sent before any event
	noticed    uint32        // version of the last notice sent
	queueBytes int64         // its share of session.queueBytes
	startedAt  time.Duration

	consumer Consumer
	replay   *storedReplay
}

// roomLocked returns how many events the reader can be sent now.
func (s *subscription) roomLocked() int {
	switch {
	case s.session.blocked():
		return 0
	case s.noAcks:
		return math.MaxInt32
	default:
		return s.window.room()
	}
}

// stalledAtLocked reports whether, and since when, events wait for the reader.
func (s *subscription) stalledAtLocked() (since time.Duration, stalled bool) {
	if s.window.room() == 0 && len(s.window.asks) > 0 {
		return s.window.asks[0].at, true
	}
	return time.Duration(s.session.blockedAt.Load()), s.session.blocked()
}

// ackedLocked returns the Seq up to which an ordered reader needs nothing more.
func (s *subscription) ackedLocked() uint64 {
	if len(s.window.spans) > 0 && !s.resetting {
		return s.window.spans[0].first - 1
	}
	return s.cursor
}

// neededLocked returns the oldest Seq that the log must keep for this reader.
func (s *subscription) neededLocked() uint64 {
	switch t := s.topic; {
	case t.rule.Policy == ackproto.Wait && (s.live || t.stored == nil):
		return s.ackedLocked() + 1
	case s.live:
		return s.cursor + 1
	default:
		return t.log.head + 1
	}
}

// offerLocked counts the events up to seq as offered.
func (s *subscription) offerLocked(seq uint64) {
	if seq > s.offered {
		s.topic.rule.offered.Add(seq - s.offered)
		s.offered = seq
	}
}

// weighLocked brings the subscription's share of the socket's queue bytes up to date.
func (s *subscription) weighLocked() {
	t := s.topic
	var bytes int64
	if s.live && !s.ended && !t.latest() && s.roomLocked() == 0 {
		bytes = t.log.bytesAfter(s.cursor)
	}
	if bytes != s.queueBytes {
		s.session.queueBytes.Add(bytes - s.queueBytes)
		s.queueBytes = bytes
	}
	if bytes > 0 {
		t.safeEnd = min(t.safeEnd, t.log.end+t.hub.limits.QueueBytes-s.session.queueBytes.Load())
	}
}

// noteNewsLocked accounts for what has been published, and lines the reader up
// if it can take it.
func (s *subscription) noteNewsLocked(now time.Duration) {
	t := s.topic
	if s.live || t.latest() {
		s.offerLocked(t.log.head)
	}
	if t.latest() && s.live && s.tooSlowLocked(now) {
		s.fallBehindLocked()
	}
	s.weighLocked()
	if s.hasWorkLocked() {
		s.lineUpLocked()
	}
	if t.blocker == s {
		t.blocker = nil // so that the sweep looks again
	}
}

func (s *subscription) hasWorkLocked() bool {
	t := s.topic
	switch {
	case len(t.notices) > 0 && t.notices[len(t.notices)-1].version > s.noticed, s.window.askDue():
		return true
	case s.resetting:
		return s.window.length() == 0
	case s.replay != nil && s.replay.fetching:
		return false
	default:
		return s.window.room() > 0 && (!s.live || s.cursor < t.log.head)
	}
}

func (s *subscription) lineUpLocked() {
	if !s.linedUp {
		s.linedUp = true
		s.session.lineUp(s)
	}
}

// fill adds what the reader is due to its session's batch, and reports whether
// more is ready.
func (s *subscription) fill(b *batch, now time.Duration) (more bool) {
	t := s.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	s.linedUp = false
	if s.ended {
		return false
	}
	s.sendNoticesLocked(b)
	sentBefore := s.window.sent
	s.sendEventsLocked(b, now)
	s.askLocked(b, now, int(s.window.sent-sentBefore))
	s.weighLocked()
	if t.blocker == s {
		t.admitHeldLocked()
	}
	if !s.ended && s.hasWorkLocked() {
		s.lineUpLocked()
	}
	return s.linedUp
}

func (s *subscription) sendNoticesLocked(b *batch) {
	for _, notice := range s.topic.notices {
		if notice.version > s.noticed {
			b.add(append(b.text, notice.text...))
			s.noticed = notice.version
		}
	}
}

func (s *subscription) sendEventsLocked(b *batch, now time.Duration) {
	t := s.topic
	if s.backlog != nil && s.backlog.deletesSent() < t.state.forgotten {
		s.resetLocked()
	}
	if s.resetting {
		// An ack names its event by Seq, which may come again after a reset.
		if s.window.length() > 0 {
			return
		}
		s.restartLocked()
	}
	s.sendGapLocked(b)
	if s.live {
		s.sendSyncedLocked(b, now)
	}
	switch {
	case s.backlog != nil:
		s.sendBacklogLocked(b, now)
	case t.latest():
		s.sendLogLocked(b, &t.log, now)
		if s.cursor < t.log.head && s.window.room() == 0 {
			s.fallBehindLocked()
		}
	default:
		s.sendOrderedLocked(b, now)
	}
}

func (s *subscription) sendGapLocked(b *batch) {
	if s.gap == nil {
		return
	}
	b.add(wirefmt.AppendGap(b.text, s.topic.name, *s.gap))
	s.gap = nil
}

func (s *subscription) sendSyncedLocked(b *batch, now time.Duration) {
	if s.syncing {
		s.syncing = false
		b.add(wirefmt.AppendSynced(b.text, s.topic.name))
		s.topic.hub.observer.CaughtUp(s.topic.rule.Match, now-s.startedAt)
	}
}

// sendOrderedLocked serves replay and live events alike.
func (s *subscription) sendOrderedLocked(b *batch, now time.Duration) {
	t := s.topic
	log := &t.log
	if s.cursor+1 < log.first() {
		if t.stored == nil {
			s.skipToLocked(log.first() - 1)
		} else if log = s.storedPageLocked(); log == nil {
			return
		}
		s.sendGapLocked(b)
	}
	s.sendLogLocked(b, log, now)
	if !s.live && s.cursor == t.log.head {
		s.live, s.replay, t.safeHead = true, nil, 0
		s.audience.needed = min(s.audience.needed, s.neededLocked())
		s.sendSyncedLocked(b, now)
	}
}

// skipToLocked moves the cursor over events that are no longer retained.
func (s *subscription) skipToLocked(seq uint64) {
	s.gap = s.topic.expiredGap(s.cursor, seq)
	s.topic.rule.abandoned.Add(min(s.offered, seq) - s.cursor)
	s.cursor, s.offered = seq, max(s.offered, seq)
}

// sendLogLocked sends the events after the cursor that the window and the batch
// have room for.
func (s *subscription) sendLogLocked(b *batch, log *eventLog, now time.Duration) {
	message := b.beginEvents()
	first := s.cursor + 1
	for room := s.roomLocked(); message.count < room && s.cursor < log.head; {
		run, count := log.run(s.cursor+1, room-message.count, b.room())
		if count == 0 {
			if run, count = log.at(s.cursor+1), 1; !message.fits(run) {
				break
			}
		}
		message.addRun(run, count)
		s.cursor += uint64(count)
	}
	if message.count > 0 {
		s.offerLocked(s.cursor)
		s.sentLocked(span{first, s.cursor}, now)
		s.window.unaskedBytes += message.end(s.topic.name)
	}
}

func (s *subscription) sentLocked(events span, now time.Duration) {
	if s.noAcks {
		s.topic.rule.sent.Add(events.length())
	} else {
		s.window.add(events, now)
	}
}

// resetLocked gives up the reader's position, which cannot be continued.
func (s *subscription) resetLocked() {
	if s.resetting {
		return
	}
	s.topic.rule.abandoned.Add(s.waitingLocked())
	s.resetting, s.live, s.backlog, s.replay, s.gap = true, false, nil, nil, nil
	s.cursor, s.offered = 0, math.MaxUint64 // nothing is offered meanwhile
	s.askSoonLocked()
}

func (s *subscription) restartLocked() {
	t := s.topic
	s.resetting, s.syncing, s.offered = false, true, 0
	s.gap = &ackproto.Gap{Reason: ackproto.GapReset, Epoch: t.epoch}
	if t.latest() {
		s.gap.Seq = t.log.head
		s.beginSnapshotLocked()
	}
}

// waitingLocked settles the accounts, and returns how many offered events have
// neither been sent nor had another outcome.
func (s *subscription) waitingLocked() uint64 {
	switch {
	case s.resetting:
		return 0
	case s.backlog != nil:
		s.settleBacklogLocked()
		return s.backlog.waiting
	case s.live:
		s.offerLocked(s.topic.log.head)
	}
	return s.offered - s.cursor
}

// unfinished reports whether a draining socket should stay open for this reader.
func (s *subscription) unfinished() bool {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	if s.ended {
		return false
	}
	if s.consumer != nil && s.window.length() > 0 {
		s.askSoonLocked()
		return true
	}
	return !s.live || s.cursor < s.topic.log.head
}

// end ends the subscription, and tells the client the reason if there is one.
func (s *subscription) end(reason string) {
	t := s.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.ended {
		return
	}
	s.endLocked()
	if reason != "" {
		s.session.Reply(wirefmt.AppendUnsubscribed(nil, t.name, reason))
	}
	if t.blocker == s || t.blocker == nil {
		t.admitHeldLocked()
	}
}

// cutLocked ends the subscription and has its socket closed.
func (s *subscription) cutLocked(cause ackproto.Cause) {
	s.endLocked()
	s.session.conn.Stop(cause, s.topic.name)
}

func (s *subscription) endLocked() {
	t := s.topic
	t.rule.abandoned.Add(s.waitingLocked())
	t.rule.unconfirmed.Add(uint64(s.window.length()))
	s.ended, s.backlog, s.replay = true, nil, nil
	s.weighLocked()
	t.leaveLocked(s)
	s.session.remove(s)
	if s.consumer != nil {
		s.consumer.Release()
	}
}

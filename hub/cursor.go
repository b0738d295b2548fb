package hub

import (
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/keyed"
)

// A cursor says where a subscription's next events come from. A subscription has
// exactly one, and changes it with setCursor:
//
//	live        the log, near its head
//	replay      the log or a Store, from further back
//	walk        the keyed state, for a snapshot or a slow Latest reader
//	*viewer     the keys in a view (viewer.go)
//	awaitReset  nowhere, until the window is empty
//	ended       nowhere
type cursor interface {
	// ready reports whether send has something to do.
	ready(s *subscription) bool
	// send adds what the window and the batch have room for.
	send(s *subscription, b *batch, now time.Duration)
	// waiting brings the outcomes up to date, and returns how many offered
	// events have neither been sent nor had one.
	waiting(s *subscription) uint64
	// close is called when another cursor takes over.
	close()
}

// live follows the log. The events after the subscription's position are its queue.
type live struct{}

func (live) close() {}

func (live) ready(s *subscription) bool {
	return s.syncing || s.position < s.topic.head() && s.window.Room() > 0
}

func (live) send(s *subscription, b *batch, now time.Duration) {
	s.sendSynced(b, now)
	s.sendLog(b, &s.topic.history.log, now)
	if s.viewer != nil && s.position == s.topic.head() {
		s.viewer.takeOver(s)
	}
}

func (live) waiting(s *subscription) uint64 {
	s.offer(s.topic.head())
	return s.offered - s.position
}

// A replay reads the log at the reader's own pace, and has no queue.
type replay struct {
	page, ahead *page // where memory no longer has the events
}

func (r *replay) close() {
	r.page.release()
	r.ahead.release()
}

func (r *replay) ready(s *subscription) bool {
	return s.window.Room() > 0 && (r.page == nil || r.page.log != nil)
}

func (r *replay) send(s *subscription, b *batch, now time.Duration) {
	t := s.topic
	if s.room() == 0 {
		return
	}
	log := &t.history.log
	if r.page != nil || s.position+1 < log.First() {
		if log = t.sequencer.pageFor(s, r); log == nil {
			return
		}
	}
	if before := log.First() - 1; before > s.position {
		s.gap = t.history.expiredGap(s.position, before)
		t.account.abandoned.Add(min(s.offered, before) - s.position)
		s.position, s.offered = before, max(s.offered, before)
		s.sendGap(b)
	}
	if s.sendLog(b, log, now); r.page != nil && s.position == log.Head() {
		r.page.release()
		r.page = nil
	}
	if s.position == t.head() {
		s.setCursor(live{})
		s.sendSynced(b, now)
	}
}

func (*replay) waiting(s *subscription) uint64 { return s.offered - s.position }

// A walk takes from the keyed state until nothing there is news to the reader.
type walk struct{ *keyed.Walk }

func (walk) close() {}

func (walk) ready(s *subscription) bool { return s.window.Room() > 0 }

func (w walk) send(s *subscription, b *batch, now time.Duration) {
	if w.Lost() {
		s.reset()
		return
	}
	room := s.room()
	if room == 0 {
		return
	}
	w.waiting(s)
	s.sendGap(b)
	message := b.beginEvents()
	lapped := w.Take(func(entry *keyed.Entry) bool {
		if message.count == room || !message.fits(entry.Text) {
			return false
		}
		message.addRun(entry.Text, 1)
		s.sent(entry.Seq, entry.Seq, len(entry.Text), now)
		return true
	})
	message.end(s.topic, false)
	if w.Waiting() == 0 {
		s.position = s.topic.head()
		s.setCursor(live{})
	}
	if lapped || s.live() {
		s.sendSynced(b, now)
	}
}

func (w walk) waiting(s *subscription) uint64 {
	s.offer(s.topic.head())
	s.skip(w.Recount(s.topic.head()))
	return w.Waiting()
}

// awaitReset starts the reader again once its window is empty. An ack names its
// event by Seq, which may come again after a reset.
type awaitReset struct{}

func (awaitReset) close()                       {}
func (awaitReset) waiting(*subscription) uint64 { return 0 }
func (awaitReset) ready(s *subscription) bool   { return s.window.Len() == 0 }

func (a awaitReset) send(s *subscription, b *batch, now time.Duration) {
	if t := s.topic; a.ready(s) {
		s.gap = &ackproto.Gap{Reason: ackproto.GapReset, Epoch: t.epoch, Seq: t.rule.policy.restart(s)}
		s.sendGap(b)
		s.cursor.send(s, b, now)
	}
}

type ended struct{}

func (ended) close()                                    {}
func (ended) waiting(*subscription) uint64              { return 0 }
func (ended) ready(*subscription) bool                  { return false }
func (ended) send(*subscription, *batch, time.Duration) {}

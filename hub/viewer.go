package hub

import (
	"cmp"
	"time"

	"github.com/spillway-gateway/spillway/hub/internal/keyed"
	"github.com/spillway-gateway/spillway/hub/internal/view"
)

// A viewer is the cursor of a Latest reader that has a view, a scope, every or
// locate. No sweep visits it: the topic's index schedules it when a key of its
// own changes.
type viewer struct {
	filter view.Filter
	every  time.Duration
	locate bool
	answer []byte // the "viewed" that is owed, if any

	reader *view.Reader // nil while it is not the subscription's cursor
	index  *view.Index
	due    int         // with every: how many events of this batch are left to send
	rest   *time.Timer // non-nil while it waits for its time
}

// maxTakeOver is how many keys a reader without a view may hold, and still be
// sent only the difference when it gets one. Beyond that a snapshot costs less.
const maxTakeOver = 1 << 16

// start makes v the subscription's cursor.
func (v *viewer) start(s *subscription, holdsAll bool) {
	s.setCursor(v)
	v.index = s.topic.state.index()
	if v.reader = v.index.NewReader(func() { s.scheduleIfReady() }); holdsAll {
		v.reader.HoldAll()
	}
	v.reader.SetFilter(v.filter)
}

// takeOver follows a cursor that had no view. Only a reader that has all of the
// log is known to hold the state, so any other is reset.
func (v *viewer) takeOver(s *subscription) {
	if t := s.topic; s.live() && !s.syncing && s.position == t.head() && t.state.keys.Keys() <= maxTakeOver {
		v.start(s, true)
	} else {
		s.reset()
	}
}

// viewerOf returns a subscription's viewer, and gives it one if need be.
func viewerOf(s *subscription) *viewer {
	if s.viewer == nil {
		s.viewer = new(viewer)
	}
	return s.viewer
}

// setView lets a live reader be sent the rest of the log first, which spares it a reset.
func (v *viewer) setView(s *subscription, to *View, answer []byte) {
	if v.filter.View, v.answer = to, answer; s.live() {
		s.schedule()
	} else {
		v.applyFilter(s)
	}
}

func (v *viewer) setScope(s *subscription, to Scope) {
	v.filter.Scope = to
	v.applyFilter(s)
}

func (v *viewer) applyFilter(s *subscription) {
	if v.reader == nil {
		v.takeOver(s)
	} else {
		v.reader.SetFilter(v.filter)
		v.wake()
	}
	s.schedule()
}

// hurry stops spacing the batches.
func (v *viewer) hurry(s *subscription) {
	if v.every > 0 {
		v.every = 0
		v.wake()
		s.scheduleIfReady()
	}
}

func (v *viewer) close() {
	v.wake()
	v.reader.Close()
	v.reader, v.index = nil, nil
}

func (v *viewer) ready(s *subscription) bool {
	r := v.reader
	return v.rest == nil && (r.Changing() || r.Waiting() > 0 && s.window.Room() > 0 || r.Waiting() == 0 && r.Answering())
}

func (v *viewer) send(s *subscription, b *batch, now time.Duration) {
	r := v.reader
	if v.rest == nil && r.Changing() {
		if pause := s.session.scans.pause(now); pause > 0 {
			v.restFor(s, pause)
		} else {
			start := s.topic.hub.now() // now is from before the session's other topics
			r.Step()
			s.session.scans.spend(start, s.topic.hub.now())
		}
	}
	if v.rest != nil || r.Changing() {
		return
	}
	room, waiting := s.room(), int(v.waiting(s))
	paced := v.every > 0 && !r.Answering()
	if paced {
		v.due = min(cmp.Or(v.due, waiting), waiting)
		room = min(room, v.due)
	}
	if room > 0 {
		s.sendGap(b)
	}
	sent, answered := v.sendEvents(s, b, room, now)
	if answered {
		if s.sendSynced(b, now); v.answer != nil {
			b.add(append(b.text, v.answer...))
			v.answer = nil
		}
	}
	if v.due = max(0, v.due-sent); v.every > 0 && (answered || paced && sent > 0 && v.due == 0) {
		v.due = 0
		v.restFor(s, v.every)
	}
}

func (v *viewer) sendEvents(s *subscription, b *batch, room int, now time.Duration) (sent int, answered bool) {
	message := b.beginEvents()
	answered = v.reader.Take(func(entry *keyed.Entry, slot int32) bool {
		if message.count == room {
			return false
		}
		var start []byte
		text := entry.Text
		if v.locate && slot != keyed.NoSlot {
			start, text = v.index.Located(slot), text[1:]
		}
		if message.count > 0 && len(start)+len(text) > message.room() {
			return false
		}
		if start != nil {
			message.addRun(start, 0)
		}
		message.addRun(text, 1)
		s.sent(entry.Seq, entry.Seq, len(text), now)
		return true
	})
	message.end(s.topic, false)
	return message.count, answered
}

func (v *viewer) waiting(s *subscription) uint64 {
	counts := v.reader.TakeCounts()
	s.topic.account.offered.Add(counts.Offered)
	s.skip(counts.Skipped)
	return uint64(v.reader.Waiting())
}

func (v *viewer) restFor(s *subscription, d time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		s.topic.lock()
		defer s.topic.unlock()
		if v.rest == timer {
			v.rest = nil
			s.scheduleIfReady()
		}
	})
	v.rest = timer
}

func (v *viewer) wake() {
	if v.rest != nil {
		v.rest.Stop()
		v.rest = nil
	}
}

// A scanShare keeps one session's changes of view to a tenth of its sweeper's
// time, after a burst of scanBurst. That sweeper owns it.
type scanShare struct{ paidAt time.Duration }

const scanBurst = 500 * time.Millisecond

func (c *scanShare) pause(now time.Duration) time.Duration { return c.paidAt - now - 10*scanBurst }

func (c *scanShare) spend(from, to time.Duration) { c.paidAt = max(c.paidAt, from) + 10*(to-from) }

package hub

import (
	"iter"
	"slices"
	"time"
)

// readers are a topic's subscriptions, in audiences.
type readers struct {
	topic     *topic
	audiences []*audience
	only      [1]*audience // see appendTo
	count     int
}

// place puts a subscription in the audience that suits its cursor, or in none
// once it has ended.
func (rs *readers) place(s *subscription) {
	t := rs.topic
	_, viewing := s.cursor.(*viewer)
	if a := s.audience; a != nil && (s.ended() || a.viewers != viewing) {
		if a.remove(s); len(a.subscriptions) == 0 {
			rs.audiences = slices.DeleteFunc(rs.audiences, func(other *audience) bool { return other == a })
		}
		rs.count--
		t.touch(t.hub.now())
	}
	if s.ended() {
		return
	}
	if s.audience == nil {
		rs.audienceFor(s.session.sweeper, viewing).add(s)
		rs.count++
	}
	s.audience.needed = min(s.audience.needed, t.rule.policy.needs(s))
}

func (rs *readers) audienceFor(w *sweeper, viewers bool) *audience {
	for _, a := range rs.audiences {
		if a.sweeper == w && a.viewers == viewers {
			return a
		}
	}
	a := &audience{topic: rs.topic, sweeper: w, viewers: viewers}
	a.restart()
	rs.audiences = appendTo(rs.audiences, &rs.only, a)
	return a
}

// all yields every reader. The loop may end or move the one that it was just given.
func (rs *readers) all() iter.Seq[*subscription] {
	return func(yield func(*subscription) bool) {
		_ = rs.each(false, yield) && rs.each(true, yield)
	}
}

// ofLog is all without the viewers.
func (rs *readers) ofLog() iter.Seq[*subscription] {
	return func(yield func(*subscription) bool) { rs.each(false, yield) }
}

func (rs *readers) each(viewers bool, yield func(*subscription) bool) bool {
	for _, a := range slices.Backward(rs.audiences) {
		if a.viewers == viewers {
			for _, s := range slices.Backward(a.subscriptions) {
				if !yield(s) {
					return false
				}
			}
		}
	}
	return true
}

func (rs *readers) scheduleLogReaders() {
	for _, a := range rs.audiences {
		if !a.viewers {
			a.schedule()
		}
	}
}

func (rs *readers) scheduleAll() {
	for _, a := range rs.audiences {
		a.schedule()
	}
}

// aheadOfSweeps reports whether publishers have run as far ahead as they may.
// With half a window a sweep, a reader that acks within two sweeps never runs dry.
func (rs *readers) aheadOfSweeps() bool {
	t := rs.topic
	for _, a := range rs.audiences {
		if !a.viewers && (t.head()-a.sweptHead >= uint64(t.rule.Window+1)/2 || t.history.log.End()-a.sweptEnd >= leadBytes) {
			return true
		}
	}
	return false
}

// needed returns a Seq below which no reader needs the log.
func (rs *readers) needed() uint64 {
	needed := rs.topic.head() + 1
	for _, a := range rs.audiences {
		if !a.viewers {
			needed = min(needed, a.needed)
		}
	}
	return needed
}

// recountNeeded makes needed exact. Sweeps keep it nearly so.
func (rs *readers) recountNeeded() {
	t := rs.topic
	for _, a := range rs.audiences {
		a.needed = t.head() + 1
	}
	for s := range rs.ofLog() {
		s.audience.needed = min(s.audience.needed, t.rule.policy.needs(s))
	}
}

// restart follows the topic to a new log.
func (rs *readers) restart() {
	for _, a := range rs.audiences {
		a.restart()
	}
}

// An audience is the readers of one topic that one sweeper serves. Viewers have
// one of their own, which a publish does not schedule.
type audience struct {
	topic         *topic
	sweeper       *sweeper
	subscriptions []*subscription
	only          [1]*subscription // see appendTo
	viewers       bool
	scheduled     bool   // it is in the sweeper's list
	needed        uint64 // none of its readers needs the log below this

	// How far the log reached when a sweep last took it on.
	sweptHead uint64
	sweptEnd  int64
}

func (a *audience) restart() {
	log := &a.topic.history.log
	a.needed, a.sweptHead, a.sweptEnd = log.Head()+1, log.Head(), log.End()
}

func (a *audience) add(s *subscription) {
	s.audience, s.place = a, len(a.subscriptions)
	a.subscriptions = appendTo(a.subscriptions, &a.only, s)
}

func (a *audience) remove(s *subscription) {
	last := len(a.subscriptions) - 1
	moved := a.subscriptions[last]
	a.subscriptions[s.place], moved.place = moved, s.place
	a.subscriptions[last] = nil
	a.subscriptions, s.audience = a.subscriptions[:last], nil
}

func (a *audience) schedule() {
	if !a.scheduled {
		a.scheduled = true
		schedule(a.sweeper, &a.sweeper.audiences, a)
	}
}

// sweep schedules the readers that can take the topic's news, which lets the
// publishers of the next batch in. It takes the mutex.
func (a *audience) sweep(now time.Duration) {
	t := a.topic
	t.lock()
	defer t.unlock()
	a.scheduled, a.needed = false, t.head()+1
	owedFrom := t.head() // the gateway owes some reader all after this
	for _, s := range a.subscriptions {
		s.sweep(now)
		a.needed = min(a.needed, t.rule.policy.needs(s))
		if s.live() && s.position < owedFrom && s.room() > 0 {
			owedFrom = s.position
		}
	}
	if t.history.log.BytesAfter(owedFrom) > flushBytes {
		a.schedule() // one sweep will not do, so publishers go on waiting
	} else {
		a.sweptHead, a.sweptEnd = t.head(), t.history.log.End()
	}
}

// appendTo keeps a list of one in its owner's memory. Among many topics with a
// reader each, every allocation that a publish has to visit is a cache miss.
func appendTo[T any](list []*T, only *[1]*T, item *T) []*T {
	if cap(list) == 0 {
		list = only[:0]
	}
	if list = append(list, item); cap(list) > 1 {
		only[0] = nil
	}
	return list
}

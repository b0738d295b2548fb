package hub

import (
	"math"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/keyed"
)

// A follower is the Follower of a stored topic. Its methods take the mutex.
type follower struct{ *topic }

func (t follower) Reset(head ackproto.Position, values []Keyed) {
	var keys *keyed.State
	if t.Keyed() {
		keys = t.state.restore(values)
	}
	t.lock()
	defer t.unlock()
	t.restart(head, keys)
}

func (t follower) Apply(events []ackproto.Event, source string, late bool) {
	t.inSlices(events, func(events []ackproto.Event) {
		adding, at := load{events: len(events)}, t.hub.moment()
		for i := range events {
			adding.bytes += int64(events[i].Size())
		}
		if late || !t.gate.surelyFits(adding) {
			t.gate.forEachReader(func(s *subscription) { t.makeWay(s, adding, late, at.now) })
		}
		t.add(events, source, at)
	})
}

// makeWay deals with a reader that has no room for events which are already
// stored, so that their publisher cannot be held.
func (t follower) makeWay(s *subscription, adding load, late bool, now time.Duration) {
	policy := t.rule.policy
	if fits := policy.fits(s, adding); !s.live() || fits && !late {
		return
	}
	if !late {
		policy.onFull(s, adding, now)
	}
	policy.catchUp(s)
}

func (t follower) Keyed() bool {
	t.lock()
	defer t.unlock()
	return t.state != nil
}

func (t follower) State() []Keyed {
	slots := t.state.snapshot()
	all := make([]Keyed, len(slots))
	for i := range slots {
		all[i] = keyedOf(&slots[i])
	}
	return all
}

func (t follower) Needed() uint64 {
	t.lock()
	defer t.unlock()
	needed := uint64(math.MaxUint64)
	if t.rule.policy.promises() {
		for s := range t.readers.all() {
			if s.position < t.head() {
				needed = min(needed, s.position+1)
			}
		}
	}
	return needed
}

func (t follower) Notify(notice ackproto.Notice) {
	t.lock()
	defer t.unlock()
	t.notify(notice)
}

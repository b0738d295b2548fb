package hub

import (
	"math"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A follower is the Follower of a topic.
type follower struct{ t *topic }

func (f follower) Reset(head ackproto.Position, state []Keyed) {
	t := f.t
	t.mu.Lock()
	defer t.mu.Unlock()
	continues := head.Epoch == t.epoch && head.Seq >= t.log.head && !t.latest()
	for s := range t.subscriptionsLocked() {
		if continues {
			s.replayLocked()
		} else {
			s.resetLocked()
		}
	}
	t.epoch, t.log, t.safeHead = head.Epoch, eventLog{head: head.Seq}, 0
	t.stored.pages = nil
	if t.latest() && t.rule.TTL > 0 {
		state = slices.DeleteFunc(slices.Clone(state), t.outlived)
	}
	if t.state != nil {
		t.state = restoreState(t.state, state)
	}
	for _, a := range t.audiences {
		a.needed, a.sweptHead, a.sweptEnd = head.Seq+1, head.Seq, 0
	}
	t.announceLocked(0, t.hub.now())
	t.wakeByLocked(t.hub.now() + min(t.nextExpiryLocked(), t.lifetime()))
}

// outlived reports whether the ttl has ended a key. One that ended while the
// topic was closed needs no delete, since every reader gets a new snapshot.
func (t *topic) outlived(value Keyed) bool {
	return value.Key != "" && value.Source == "" && time.Since(time.UnixMilli(value.TS)) >= t.rule.TTL
}

func (f follower) Apply(events []ackproto.Event, source string, backlog bool) {
	t := f.t
	adding := load{events: len(events)}
	for i := range events {
		adding.bytes += int64(events[i].Size())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.latest() && (backlog || t.log.head+uint64(adding.events) > t.safeHead || t.log.end+adding.bytes > t.safeEnd) {
		t.makeWayLocked(adding, backlog)
	}
	for i := range events {
		t.appendLocked(&events[i], source)
	}
	t.announceLocked(len(events), t.hub.now())
	if t.hub.retained.Load() > t.hub.limits.RetainedBytes {
		t.dropWhileLocked(func(uint64) bool { return true })
	}
}

// makeWayLocked deals with readers that have no room for events which are
// already stored, so that their publisher cannot be held.
func (t *topic) makeWayLocked(adding load, backlog bool) {
	now := t.hub.now()
	t.liftSafeBoundsLocked()
	for s := range t.subscriptionsLocked() {
		switch fits := s.fitsLocked(adding); {
		case !s.live || fits && !backlog:
		case !backlog && t.rule.Policy == ackproto.Disconnect && s.answerableAtLocked(adding, now, now) <= now:
			s.cutLocked(ackproto.CauseQueueFull)
		default:
			s.replayLocked()
		}
	}
}

func (f follower) Keyed() bool {
	f.t.mu.Lock()
	defer f.t.mu.Unlock()
	return f.t.state != nil
}

func (f follower) State() []Keyed {
	f.t.mu.Lock()
	defer f.t.mu.Unlock()
	return f.t.state.snapshot()
}

func (f follower) Needed() uint64 {
	t, needed := f.t, uint64(math.MaxUint64)
	if t.rule.Policy != ackproto.Wait {
		return needed
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range t.subscriptionsLocked() {
		if s.cursor < t.log.head && !s.resetting {
			needed = min(needed, s.cursor+1)
		}
	}
	return needed
}

func (f follower) Notify(notice ackproto.Notice) {
	f.t.mu.Lock()
	defer f.t.mu.Unlock()
	f.t.notifyLocked(notice)
}

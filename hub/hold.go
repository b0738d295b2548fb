package hub

import (
	"context"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// holdLocked puts a kept request at the end of the line.
func (t *topic) holdLocked(r *request) {
	t.held = append(t.held, r)
	t.heldCount++
	t.wakeByLocked(r.arrived + t.rule.WaitTimeout)
	if t.stored != nil && r.idempotency != (Idempotency{}) {
		t.recallLocked(r)
	}
}

// admitHeldLocked lets held requests through for as long as they fit.
func (t *topic) admitHeldLocked() {
	for len(t.held) > 0 && t.admitsLocked(t.held[0]) {
		r := t.held[0]
		t.unholdLocked(r)
		if t.stored != nil {
			t.storeLocked(r)
		} else {
			t.finishLocked(r, t.commitLocked(r))
		}
	}
}

// unholdLocked takes r out of the line, and reports whether it was there.
func (t *topic) unholdLocked(r *request) bool {
	switch i := slices.Index(t.held, r); i {
	case -1:
		return false
	case 0:
		t.held[0] = nil
		t.held = t.held[1:]
	default:
		t.held = slices.Delete(t.held, i, i+1)
	}
	t.heldCount--
	t.hub.observer.PublisherWait(t.rule.Match, t.hub.now()-r.arrived)
	return true
}

// refuseLocked fails a held request. The later ones of its session, and of its
// duplicates' sessions, fail with it: they would otherwise arrive without what
// was meant to come first.
func (t *topic) refuseLocked(r *request, err error) {
	var refused []*request
	sessions := make(map[*Session]bool)
	refuse := func(r *request) {
		refused = append(refused, r)
		sessions[r.session] = true
		for _, follower := range r.followers {
			sessions[follower.session] = true
		}
		delete(sessions, nil)
	}
	if refuse(r); len(sessions) > 0 {
		for _, later := range t.held[slices.Index(t.held, r)+1:] {
			if sessions[later.session] {
				refuse(later)
			}
		}
	}
	for _, r := range refused {
		t.unholdLocked(r)
		t.finishLocked(r, Outcome{Err: err})
	}
}

// withdraw drops a request whose publisher has gone, if it is still held and
// no duplicate waits for it.
func (t *topic) withdraw(r *request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(r.followers) == 0 && t.unholdLocked(r) {
		t.finishLocked(r, Outcome{Err: context.Canceled})
		t.admitHeldLocked()
	}
}

// timeOutHeldLocked fails the requests that have waited too long, and returns
// when the line next needs a look.
func (t *topic) timeOutHeldLocked(now time.Duration) (next time.Duration) {
	for t.admitHeldLocked(); len(t.held) > 0; t.admitHeldLocked() {
		if deadline := t.held[0].arrived + t.rule.WaitTimeout; deadline > now {
			return min(deadline, t.retryAt)
		}
		cause := "the gateway was too busy"
		if t.blocker != nil {
			cause = "a reader had no room"
		}
		t.refuseLocked(t.held[0], ackproto.Errorf(ackproto.WaitTimeout,
			"%s for %v, so nothing was published to %q: try again", cause, t.rule.WaitTimeout, t.name))
	}
	return never
}

func (t *topic) tooManyHeld() error {
	return ackproto.Errorf(ackproto.OverLimit, "%d requests already wait on the topic %q, which is the limit (limits.held_publishers): try again",
		t.hub.limits.HeldPublishers, t.name)
}

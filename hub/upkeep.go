package hub

import (
	"math"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

const never = time.Duration(math.MaxInt64)

const (
	// topicLifetime is how long an empty, unused topic keeps its numbering.
	topicLifetime = 24 * time.Hour
	// storedLifetime is how long an unused topic of a Store stays open.
	storedLifetime = 10 * time.Minute
)

// upkeep is a topic's one timer. It serves every deadline of the topic and its
// readers, so neither a socket nor an event needs its own.
type upkeep struct {
	timer      *time.Timer
	wakeAt     time.Duration
	readersDue time.Duration // the earliest deadline of any reader
	expiring   bool          // deletes for the ttl are on their way to a Store
}

// wakeByLocked makes sure that tick runs no later than at.
func (t *topic) wakeByLocked(at time.Duration) {
	if at >= t.wakeAt || t.forgotten {
		return
	}
	t.wakeAt = at
	if t.timer == nil {
		t.timer = time.AfterFunc(at-t.hub.now(), t.tick)
	} else {
		t.timer.Reset(at - t.hub.now())
	}
}

func (t *topic) watchReadersLocked(due time.Duration) {
	if due < t.readersDue {
		t.readersDue = due
		t.wakeByLocked(due)
	}
}

func (t *topic) lifetime() time.Duration {
	if t.stored != nil {
		return storedLifetime
	}
	return topicLifetime
}

// shortestExpiry returns how soon after a publish tick may have work.
func (t *topic) shortestExpiry() time.Duration {
	_, age := t.retention()
	if t.rule.TTL > 0 {
		age = min(age, t.rule.TTL)
	}
	return min(age, t.rule.IdempotencyWindow)
}

func (t *topic) tick() {
	t.mu.Lock()
	stale := t.tickLocked()
	t.mu.Unlock()
	if stale {
		t.forgetIf(t.staleLocked)
	}
}

func (t *topic) tickLocked() (stale bool) {
	if t.forgotten {
		return false
	}
	now := t.hub.now()
	t.wakeAt = never
	if !t.idleLocked() {
		t.usedAt = now
	}
	t.checkReadersLocked(now)
	t.wakeByLocked(t.readersDue)
	t.wakeByLocked(t.timeOutHeldLocked(now))
	t.wakeByLocked(t.expireKeysLocked(now))
	t.wakeByLocked(t.forgetDeletesLocked(now))
	t.wakeByLocked(t.receipts.expire(now))
	t.wakeByLocked(t.ageOutLocked(now))
	t.wakeByLocked(max(t.usedAt+t.lifetime(), now+time.Second))
	return t.staleLocked()
}

func (t *topic) staleLocked() bool { return t.idleLocked() && t.hub.now() >= t.usedAt+t.lifetime() }

// checkReadersLocked asks for overdue acks and enforces the ack timeout.
func (t *topic) checkReadersLocked(now time.Duration) {
	if now < t.readersDue {
		return
	}
	due := never
	for s := range t.subscriptionsLocked() {
		due = min(due, s.checkLocked(now))
	}
	// Deadlines that lie close together share one look at the readers.
	t.readersDue = max(due, now+min(t.rule.AckTimeout/10, 250*time.Millisecond))
}

// nextExpiryLocked returns how long it is until the ttl ends a key.
func (t *topic) nextExpiryLocked() time.Duration {
	if t.rule.TTL == 0 || t.state == nil || t.state.pushed.first == noSlot {
		return never
	}
	return t.timeToLive(&t.state.slots[t.state.pushed.first])
}

func (t *topic) timeToLive(s *slot) time.Duration {
	return t.rule.TTL - time.Since(time.UnixMilli(wirefmt.EncodedTS(s.text)))
}

// expireKeysLocked publishes a delete for each key whose ttl has ended, and
// returns when it next has work.
func (t *topic) expireKeysLocked(now time.Duration) (next time.Duration) {
	if t.nextExpiryLocked() <= 0 && !t.expiring && !t.hub.stopping.Load() {
		r := &request{revise: t.expiredLocked, done: func(Outcome) { t.expiring = false }}
		if t.stored == nil {
			t.commitLocked(r)
		} else {
			t.expiring = true
			t.keepLocked(r)
			t.storeLocked(r)
		}
	}
	if wait := t.nextExpiryLocked(); wait != never {
		return now + max(wait, min(t.rule.TTL/10, 250*time.Millisecond))
	}
	return never
}

func (t *topic) expiredLocked(deletes []ackproto.Event) []ackproto.Event {
	slots := t.state.slots
	for i := t.state.pushed.first; i != noSlot && t.timeToLive(&slots[i]) <= 0; i = slots[i].next {
		deletes = append(deletes, ackproto.Event{Key: slots[i].key, Delete: true})
	}
	return deletes
}

// forgetDeletesLocked drops the deletes that every reader has been sent, and
// returns when it next has work. Feeds need them all, to see what was pushed.
func (t *topic) forgetDeletesLocked(now time.Duration) (next time.Duration) {
	if t.state == nil || t.state.deletes.length == 0 && !t.state.sparse() || t.sources > 0 {
		return never
	}
	sent, walking := t.log.head, false
	for s := range t.subscriptionsLocked() {
		sent, walking = min(sent, s.deletesSentLocked()), walking || s.backlog != nil
	}
	t.state.forgetDeletes(sent)
	if t.state.sparse() && !walking {
		t.state.compact()
	}
	t.chargeLocked()
	if t.state.deletes.length == 0 && !t.state.sparse() {
		return never
	}
	return now + tailAge
}

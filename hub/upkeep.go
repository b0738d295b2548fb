package hub

import "time"

// upkeep is a topic's one timer. It serves every deadline of the topic and its
// readers, so neither a socket nor an event needs its own.
type upkeep struct {
	topic      *topic
	timer      *time.Timer
	wakeAt     time.Duration
	readersDue time.Duration // the earliest deadline of any reader
	busyAt     time.Duration // when the topic was last seen with something to lose
}

// wakeBy makes sure that tick runs no later than at.
func (u *upkeep) wakeBy(at time.Duration) {
	if at >= u.wakeAt || u.topic.forgotten {
		return
	}
	if u.wakeAt = at; u.timer == nil {
		u.timer = time.AfterFunc(at-u.topic.hub.now(), u.tick)
	} else {
		u.timer.Reset(at - u.topic.hub.now())
	}
}

func (u *upkeep) watchReaders(due time.Duration) {
	if due < u.readersDue {
		u.readersDue = due
		u.wakeBy(due)
	}
}

// promisedCheck is how often the budget learns of what Wait readers have acked.
const promisedCheck = time.Second

// wakeForEvents covers whatever may expire of the events just added.
func (u *upkeep) wakeForEvents(now time.Duration) {
	t := u.topic
	_, soonest := t.rule.policy.retention(t)
	if t.rule.TTL > 0 {
		soonest = min(soonest, t.rule.TTL)
	}
	if t.charge.promised > 0 {
		soonest = min(soonest, promisedCheck)
	}
	u.wakeBy(now + min(soonest, t.rule.IdempotencyWindow, topicLifetime))
}

func (u *upkeep) stop() {
	if u.timer != nil {
		u.timer.Stop()
	}
}

// tick takes the mutex.
func (u *upkeep) tick() {
	t := u.topic
	t.lock()
	defer t.unlock()
	if t.forgotten {
		return
	}
	now := t.hub.now()
	if u.wakeAt = never; !t.idle() {
		u.busyAt = now
	}
	u.wakeBy(u.checkReaders(now))
	u.wakeBy(t.gate.timeOut(now))
	if t.state != nil {
		u.wakeBy(t.state.expire(now))
		u.wakeBy(t.state.tidy(now))
	}
	u.wakeBy(t.sequencer.expire(now))
	u.wakeBy(t.history.ageOut(now))
	if t.charge.promised > 0 {
		u.wakeBy(now + promisedCheck)
	}
	if end := max(t.usedAt, u.busyAt) + t.lifetime(); now < end {
		u.wakeBy(max(end, now+time.Second))
	} else {
		t.forget()
	}
}

// checkReaders asks for overdue acks and enforces the ack timeout. It returns
// when it next has work.
func (u *upkeep) checkReaders(now time.Duration) (next time.Duration) {
	t := u.topic
	if t.charge.promised > 0 && t.hub.budget.tight() {
		for s := range t.readers.ofLog() {
			s.askSoon() // what has been processed should not take the room of what has not
		}
	}
	if now >= u.readersDue {
		next = never
		for s := range t.readers.all() {
			next = min(next, s.checkDeadlines(now))
		}
		// Deadlines that lie close together share one look at the readers.
		u.readersDue = max(next, now+min(t.rule.AckTimeout/10, 250*time.Millisecond))
	}
	return u.readersDue
}

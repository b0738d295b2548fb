package hub

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A gate admits a topic's requests, whole and in order of arrival. It holds them
// while the gateway has not sent or stored what it admitted before, and while a
// reader's queue is full and the policy says to wait.
type gate struct {
	topic *topic
	line  *line // nil until a request has had to wait

	// Every reader has room for the log to grow to these, so most requests are
	// admitted without a look at any reader.
	safeHead uint64
	safeEnd  int64
}

// A line is the requests that a gate has not yet answered.
type line struct {
	held    []*request
	waiting int                   // held requests, and duplicates of any
	bytes   int64                 // of all, held or being written
	byKey   map[[16]byte]*request // those with an idempotency key
	blocker *subscription         // the reader that held[0] was last found waiting for

	// Readers that join between these times get no grace for a burst.
	suspectFrom, suspectUntil time.Duration
}

const (
	// leadBytes is how far publishers may run ahead of the sweeps, beside half a window.
	leadBytes = 512 << 10
	// reclaimWait is how soon to look again while the budget is overdrawn.
	reclaimWait = 2 * time.Millisecond
)

func (g *gate) empty() bool { return g.line == nil || len(g.line.held) == 0 }

// waiting returns how many publishers are held, and the size of all unanswered requests.
func (g *gate) waiting() (count int, bytes int64) {
	if g.line == nil {
		return 0, 0
	}
	return g.line.waiting, g.line.bytes
}

func (g *gate) blockedBy(s *subscription) bool { return g.line != nil && g.line.blocker == s }

// submit is Hub.submit, for a prepared request.
func (g *gate) submit(r *request, later func(kept *request)) (answered bool) {
	t := g.topic
	at := t.hub.moment()
	r.topic, r.arrived, r.ticket = t, at.now, r.pipeline.nextTicket()
	t.touch(at.now)
	if r.idempotency != (Idempotency{}) {
		if outcome, found := t.sequencer.recall(r.idempotency); found {
			r.outcome = outcome
			t.writer.complete(r, &r.outcome)
			return true
		}
	}
	if err := g.check(r); err != nil {
		return r.refuse(err)
	}
	if g.line != nil && g.line.byKey[r.idempotency.Key] != nil {
		return g.addDuplicate(r, later)
	}
	admitted := g.empty() && g.admits(r)
	if !admitted {
		if err := g.checkHold(r); err != nil {
			return r.refuse(err)
		}
	} else if t.writer.commit(r, at) {
		return true
	}
	kept := new(*r)
	later(kept)
	if g.keep(kept); admitted {
		t.writer.add(kept)
	} else {
		g.hold(kept)
	}
	return false
}

func (g *gate) check(r *request) error {
	t := g.topic
	switch {
	case t.hub.stopping.Load():
		return errStopping
	case r.fedTo != nil && r.fedTo != t, r.source == "" && t.endsInReload():
		return errRuleChanged
	case t.rule.local && r.source == "":
		return ackproto.Errorf(ackproto.Forbidden, "only the gateway publishes to %q", t.name)
	case t.rule.Sender && r.caller != "":
		r.sign()
	}
	return cmp.Or(r.pipeline.check(r.ticket), t.rule.policy.checkRequest(t, len(r.events), r.scope), t.charge.check(t, r))
}

func (g *gate) checkHold(r *request) error {
	t := g.topic
	count, bytes := g.waiting()
	if limit := t.hub.limits.HeldPublishers; count >= limit {
		return ackproto.Errorf(ackproto.OverLimit, "%d requests already wait on the topic %q, which is the limit (limits.held_publishers): try again", limit, t.name)
	}
	if count > 0 && !t.charge.mayHold(t, bytes, r.size) {
		return ackproto.Errorf(ackproto.OverLimit, "the requests that wait on the topic %q fill its share of limits.retained_bytes: try again", t.name)
	}
	return nil
}

// admits reports whether r can be written now.
func (g *gate) admits(r *request) bool {
	t := g.topic
	if t.sequencer.open() != nil || t.readers.aheadOfSweeps() || t.writer.full() {
		return false
	}
	if t.hub.budget.overdrawn() {
		t.upkeep.wakeBy(t.hub.now() + reclaimWait)
		return false
	}
	adding := load{t.writer.admitted.events + len(r.events), t.writer.admitted.bytes + r.size}
	if g.surelyFits(adding) {
		return true
	}
	// While one reader has no room, the others need no look.
	if g.line != nil && g.line.blocker != nil && !g.line.blocker.ended() && g.waitsFor(g.line.blocker, adding, r.arrived) {
		return false
	}
	var blocker *subscription
	g.forEachReader(func(s *subscription) {
		// Acks tend to return in the order of the sweep, so the last is the one to wait for.
		if g.waitsFor(s, adding, r.arrived) {
			blocker = s
		}
	})
	if blocker != nil {
		g.ensureLine().blocker = blocker
	}
	return blocker == nil
}

// waitsFor reports whether a reader holds up a request, after the policy has had its say.
func (g *gate) waitsFor(s *subscription, adding load, arrived time.Duration) bool {
	t := g.topic
	if t.rule.policy.fits(s, adding) {
		return false
	}
	// Events that are being written may yet be refused, so nobody is cut for them.
	if !t.writer.running {
		t.upkeep.wakeBy(t.rule.policy.onFull(s, adding, arrived))
	}
	s.askSoon()
	return !s.ended()
}

func (g *gate) surelyFits(adding load) bool {
	log := &g.topic.history.log
	return log.Head()+uint64(adding.events) <= g.safeHead && log.End()+adding.bytes <= g.safeEnd
}

// forEachReader calls visit, which must ask the policy whether the reader fits,
// and so learns how much room they all have.
func (g *gate) forEachReader(visit func(*subscription)) {
	g.safeHead, g.safeEnd = math.MaxUint64, math.MaxInt64
	for s := range g.topic.readers.ofLog() {
		visit(s)
	}
}

// measure notes that a reader allows no more than bound to lie after the Seq from.
// It returns how many events lie there now, and whether the bytes being added fit.
func (g *gate) measure(from uint64, bound, adding load) (events int, bytesFit bool) {
	log := &g.topic.history.log
	room := bound.bytes - log.BytesAfter(from)
	g.safeHead = min(g.safeHead, from+uint64(bound.events))
	g.limitBytes(room)
	return int(log.Head() - from), adding.bytes <= room
}

// limitBytes notes that some reader has room for no more than this.
func (g *gate) limitBytes(room int64) {
	g.safeEnd = min(g.safeEnd, g.topic.history.log.End()+min(room, math.MaxInt32))
}

// forgetRoom makes the next request look at every reader.
func (g *gate) forgetRoom() { g.safeHead = 0 }

// noteCut records that publishers were held for a reader that was then cut. For
// twenty times as long, newcomers get no such grace: they may be that reader again.
func (g *gate) noteCut(held, now time.Duration) {
	if held > 0 && now >= g.ensureLine().suspectUntil {
		g.line.suspectFrom, g.line.suspectUntil = now, now+20*held
	}
}

func (g *gate) suspects(joinedAt time.Duration) bool {
	return g.line != nil && joinedAt >= g.line.suspectFrom && g.topic.hub.now() < g.line.suspectUntil
}

func (g *gate) ensureLine() *line {
	if g.line == nil {
		g.line = new(line)
	}
	return g.line
}

// keep takes on a request that will be answered later, by finish.
func (g *gate) keep(r *request) {
	r.own()
	l := g.ensureLine()
	if r.idempotency != (Idempotency{}) {
		if l.byKey == nil {
			l.byKey = make(map[[16]byte]*request)
		}
		l.byKey[r.idempotency.Key] = r
	}
	l.bytes += r.size + requestOverhead
	g.topic.charge.update(g.topic)
}

// addDuplicate gives a request the outcome of the one with its idempotency key that is under way.
func (g *gate) addDuplicate(r *request, later func(*request)) (answered bool) {
	first := g.line.byKey[r.idempotency.Key]
	if first.idempotency != r.idempotency {
		return r.refuse(ErrIdempotencyConflict)
	}
	if g.line.waiting >= g.topic.hub.limits.HeldPublishers {
		return r.refuse(ackproto.Errorf(ackproto.Unavailable, "a request with this idempotency key is under way: try again shortly"))
	}
	kept := &request{topic: g.topic, pipeline: r.pipeline, ticket: r.ticket}
	later(kept)
	first.duplicates = append(first.duplicates, kept)
	g.line.waiting++
	return false
}

// finish answers a kept request and its duplicates.
func (g *gate) finish(r *request, outcome Outcome) {
	delete(g.line.byKey, r.idempotency.Key)
	g.line.bytes -= r.size + requestOverhead
	g.line.waiting -= len(r.duplicates)
	g.topic.charge.update(g.topic)
	r.answer(outcome)
	outcome.Receipt.Duplicate = outcome.Err == nil
	for _, duplicate := range r.duplicates {
		duplicate.answer(outcome)
	}
}

func (g *gate) hold(r *request) {
	t := g.topic
	g.line.held = append(g.line.held, r)
	g.line.waiting++
	t.upkeep.wakeBy(r.arrived + t.rule.WaitTimeout)
	t.sequencer.onHeld(r)
}

// unhold takes r out of the line, and reports whether it was there.
func (g *gate) unhold(r *request) bool {
	l := g.line
	switch i := slices.Index(l.held, r); i {
	case -1:
		return false
	case 0:
		l.held[0], l.held, l.blocker = nil, l.held[1:], nil
	default:
		l.held = slices.Delete(l.held, i, i+1)
	}
	l.waiting--
	g.topic.hub.observer.PublisherWait(g.topic.account.match, g.topic.hub.now()-r.arrived)
	return true
}

// admitHeld lets held requests through for as long as they fit.
func (g *gate) admitHeld() {
	for t := g.topic; !g.empty(); {
		r := g.line.held[0]
		err := r.pipeline.check(r.ticket)
		if err == nil && !g.admits(r) {
			return
		}
		if g.unhold(r); err != nil {
			g.finish(r, Outcome{Err: err})
		} else if t.writer.commit(r, t.hub.moment()) {
			g.finish(r, r.outcome)
		} else {
			t.writer.add(r)
		}
	}
}

// answerHeld answers a request, if it is still held.
func (g *gate) answerHeld(r *request, outcome Outcome) {
	if g.unhold(r) {
		g.finish(r, outcome)
	}
}

// withdraw drops a request whose publisher has gone, unless a duplicate waits for it.
func (g *gate) withdraw(r *request) {
	if len(r.duplicates) == 0 {
		g.answerHeld(r, Outcome{Err: context.Canceled})
	}
}

func (g *gate) refuseAll(err error) {
	for !g.empty() {
		g.answerHeld(g.line.held[0], Outcome{Err: err})
	}
}

// timeOut fails the requests that have waited too long, and returns when the
// next one will have.
func (g *gate) timeOut(now time.Duration) (next time.Duration) {
	t := g.topic
	for g.admitHeld(); !g.empty(); g.admitHeld() {
		if deadline := g.line.held[0].arrived + t.rule.WaitTimeout; deadline > now {
			return deadline
		}
		code, cause := ackproto.WaitTimeout, "the gateway was too busy"
		if g.line.blocker != nil {
			cause = "a reader had no room"
		} else if t.sequencer.open() != nil {
			code, cause = ackproto.Unavailable, "the store did not answer"
		}
		err := ackproto.Errorf(code, "%s for %v, so nothing was published to %q: try again", cause, t.rule.WaitTimeout, t.name)
		g.answerHeld(g.line.held[0], Outcome{Err: err})
	}
	return never
}

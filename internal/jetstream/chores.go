package jetstream

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

const (
	// trimDelay lies between deciding what to remove and removing it. In that
	// time other nodes receive it, or say that their readers need it.
	trimDelay = 3 * time.Second
	// A pin says that a wait reader on some node needs the log from a Seq on.
	pinLifetime = time.Minute
	pinEvery    = pinLifetime / 6
	// keepAliveAfter keeps the janitor from forgetting a topic that is in use.
	keepAliveAfter = forgetAfter / 4
)

// chores is what a topic remembers between two calls of tend.
type chores struct {
	busy     bool
	snapshot snapshotMark

	basis   codec.Link // the tip that the next trim goes by; zero if none is planned
	basisAt time.Time  // when it was the tip
	trimmed codec.Link // the basis of the last trim
	ageDue  time.Time  // when age alone calls for another

	pinned   uint64
	pinnedAt time.Time
	storedAt time.Time // when the tip of an empty topic was last known to be recent
}

// tend starts whatever upkeep is due. It is called about once a second.
func (l *topicLog) tend(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.tip.Seq == 0 {
		return
	}
	c := &l.chores
	if needed := l.pinDueLocked(now); needed != 0 {
		c.pinned, c.pinnedAt = needed, now
		l.store.spawn(func(ctx context.Context) { l.report("pinning", l.pin(ctx, needed)) })
	}
	switch {
	case c.busy:
	case c.basis.Seq == 0 && l.trimDueLocked(now):
		c.basis, c.basisAt = l.tip, now
	case c.basis.Seq != 0 && now.Sub(c.basisAt) >= trimDelay:
		l.startLocked("trimming", l.trimAsPlanned)
	case l.keepsState && l.store.answersFor(l.tip) && c.snapshot.dueAt(l.tip):
		l.startLocked("taking a snapshot", l.snapshot)
	case now.Sub(c.storedAt) >= keepAliveAfter && forgettable(*l.rule(), l.tip) && now.Sub(l.tipAt) >= time.Minute:
		c.storedAt = now
		l.startLocked("keeping alive", l.keepAlive)
	}
}

func (l *topicLog) startLocked(what string, chore func(context.Context) error) {
	l.chores.busy = true
	l.store.spawn(func(ctx context.Context) {
		if l.store.tending.Acquire(ctx, 1) == nil {
			l.report(what, chore(ctx))
			l.store.tending.Release(1)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.chores.busy = false
	})
}

func (l *topicLog) report(what string, err error) {
	if isDamage(err) {
		_ = l.explain(err) // which reports it
	} else if err != nil && !errors.Is(err, errMoved) && !errors.Is(err, errMidRecord) && !errors.Is(err, context.Canceled) {
		l.store.logger.Warn(what+" failed and will be tried again", "topic", l.topic, "error", err)
	}
}

func (l *topicLog) pinDueLocked(now time.Time) (needed uint64) {
	if !l.pinsLocked() {
		return 0
	}
	c := &l.chores
	if needed = l.follower.Needed(); needed > l.tip.Head || needed >= c.pinned && now.Sub(c.pinnedAt) < pinEvery {
		return 0
	}
	return needed
}

func (l *topicLog) pinsLocked() bool {
	return l.store.shared && l.rule().Policy == ackproto.Wait && l.retentionOf(l.tip) != keepAll
}

func (l *topicLog) pin(ctx context.Context, needed uint64) error {
	return l.store.state.putFor(ctx, l.store.subject("state.pin", l.topic), codec.EncodeNumber(needed), pinLifetime)
}

// needed returns the oldest Seq that a wait reader on any node has yet to get.
func (l *topicLog) needed(ctx context.Context) (uint64, error) {
	if l.rule().Policy != ackproto.Wait {
		return math.MaxUint64, nil
	}
	needed := l.follower.Needed()
	err := l.store.state.each(ctx, l.store.subject("state.pin", l.topic), 1, func(m message) error {
		pinned, err := codec.DecodeNumber(m.data)
		needed = min(needed, pinned)
		return err
	})
	return needed, err
}

func (l *topicLog) trimDueLocked(now time.Time) bool {
	c := &l.chores
	if l.tip.Head == 0 || l.retentionOf(l.tip) == keepAll {
		return false
	}
	return l.tip.Segment > c.trimmed.Segment && l.store.answersFor(l.tip) ||
		l.retentionOf(l.tip).age != hub.Unlimited && now.After(c.ageDue)
}

func (l *topicLog) trimAsPlanned(ctx context.Context) error {
	l.mu.Lock()
	basis, at := l.chores.basis, l.chores.basisAt
	l.chores.basis = codec.Link{}
	l.mu.Unlock()
	finished, err := l.trim(ctx, basis, at)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && finished {
		l.chores.trimmed = basis
		l.chores.ageDue = at.Add(max(l.retentionOf(basis).age/segmentsPerRetention, time.Second))
	}
	return err
}

func (l *topicLog) snapshot(ctx context.Context) error {
	epoch := l.current().Epoch
	mark, err := l.writeSnapshot(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tip.Epoch == epoch && mark.seq > l.chores.snapshot.seq {
		l.chores.snapshot, l.chores.trimmed = mark, codec.Link{}
	}
	return err
}

func (l *topicLog) keepAlive(ctx context.Context) error {
	last, stored, err := l.chain.last(ctx)
	if err != nil || last.Seq == 0 || time.Since(stored) < keepAliveAfter {
		return err
	}
	record := codec.Part{Link: last.Successor(l.store.nextWriter())}
	if l.segmentIsLapped() {
		record.Segment++
	}
	return l.write(ctx, last.Link, record)
}

package jetstream

import (
	"context"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// A topicLog is one open topic: the end of its chain, as far as this node knows
// it, and the hub's follower, which has been given everything up to there.
type topicLog struct {
	store    *Store
	topic    string
	rule     hub.Rule
	follower hub.Follower
	keyed    bool // the follower keeps keyed state

	chain, snapshots chain
	receipts         receipts
	syncing          *semaphore.Weighted

	mu        sync.Mutex // held while the follower is called; never across I/O
	tip       link
	tipAt     time.Time     // when tip arrived
	moved     chan struct{} // closed when tip changes; nil while nobody waits
	parts     assembler
	closed    bool
	behind    bool // a sync is needed
	catching  bool // a goroutine sees to that
	yielding  bool // another node has asked for a turn
	bookmarks bookmarks
	chores    chores

	segmentSince uint64 // seq of the oldest message seen in the segment of tip
}

func (s *Store) newLog(topic string, rule hub.Rule, follower hub.Follower) *topicLog {
	l := &topicLog{
		store: s, topic: topic, rule: rule, follower: follower, keyed: follower.Keyed(),
		chain:     s.chainOf(topic),
		snapshots: s.snapshotsOf(topic),
		syncing:   semaphore.NewWeighted(1),
	}
	l.receipts.log = l
	return l
}

// epochOf names a chain's epoch to clients. The store's generation is part of
// it, so that a restored backup does not pass for the log it was taken from.
func (s *Store) epochOf(l link) string {
	return epochEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, l.epoch)[3:]) + s.generation
}

var epochEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

func (l *topicLog) current() link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tip
}

func (l *topicLog) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.store.detach(l)
}

// accept passes on the message that follows the tip, and ignores an older one.
func (l *topicLog) accept(p part, backlog bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || p.seq <= l.tip.seq && p.epoch == l.tip.epoch {
		return nil
	}
	if p.prev != l.tip.seq || p.epoch != l.tip.epoch {
		return errHole
	}
	if record, complete := l.parts.add(p); complete {
		b, err := decodeBatch(record)
		if err != nil {
			return err
		}
		l.applyLocked(b, backlog && !l.store.wrote(p.link))
	}
	l.moveLocked(p.link)
	return nil
}

func (l *topicLog) applyLocked(b batch, backlog bool) {
	l.receipts.follow(b)
	rest, count := b.events, 0
	for i, entry := range b.entries {
		count += len(entry.Events)
		if i+1 == len(b.entries) || b.entries[i+1].Source != entry.Source {
			l.follower.Apply(rest[:count], entry.Source, backlog)
			rest, count = rest[count:], 0
		}
	}
}

func (l *topicLog) moveLocked(tip link) {
	if l.tip.seq == 0 || tip.segment != l.tip.segment {
		l.segmentSince = tip.seq
	}
	l.tip, l.tipAt = tip, time.Now()
	if l.moved != nil {
		close(l.moved)
		l.moved = nil
	}
}

// awaitMove waits up to d for the tip to leave base, and reports whether it has.
func (l *topicLog) awaitMove(ctx context.Context, base link, d time.Duration) bool {
	l.mu.Lock()
	if l.tip != base {
		l.mu.Unlock()
		return true
	}
	if l.moved == nil {
		l.moved = make(chan struct{})
	}
	moved := l.moved
	l.mu.Unlock()
	select {
	case <-moved:
		return true
	case <-time.After(d):
	case <-ctx.Done():
	}
	return false
}

// catchUp syncs in the background, for as long as it takes.
func (l *topicLog) catchUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.behind = true; l.catching {
		return
	}
	l.catching = true
	l.store.spawn(func(ctx context.Context) {
		for l.takeBehind() {
			for l.sync(ctx) != nil {
				if pause(ctx, 5*retryPause) != nil {
					return
				}
			}
		}
	})
}

func (l *topicLog) takeBehind() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catching, l.behind = l.behind && !l.closed, false
	return l.catching
}

// maxBacklogBytes is the most that a topic without keyed state follows event by
// event. Beyond it the topic skips to the head, and readers replay from NATS.
const maxBacklogBytes = 4 << 20

func (l *topicLog) Sync(ctx context.Context) error {
	if !l.store.shared {
		return nil // whatever has been acknowledged went through this node
	}
	return l.sync(ctx)
}

// sync brings the topic up to what the leader has stored, creating it if need be.
func (l *topicLog) sync(ctx context.Context) error {
	if err := l.syncing.Acquire(ctx, 1); err != nil {
		return explain(err)
	}
	defer l.syncing.Release(1)
	for {
		if err := l.store.Ready(); err != nil {
			return err
		}
		err := l.syncOnce(ctx)
		if _, refused := errors.AsType[*ackproto.Error](err); err == nil || refused || errors.Is(err, errDamaged) {
			return explain(err)
		}
		if !errors.Is(err, errMoved) && pause(ctx, retryPause) != nil {
			return explain(err)
		}
	}
}

func (l *topicLog) syncOnce(ctx context.Context) error {
	l.mu.Lock()
	tip, closed := l.tip, l.closed
	l.mu.Unlock()
	if closed {
		return nil
	}
	last, _, err := l.chain.last(ctx)
	if err == nil && last.seq == 0 {
		last, err = l.create(ctx)
	}
	switch {
	case err != nil:
		return err
	case last.epoch != tip.epoch:
		return l.load(ctx, last.link)
	case last.seq <= tip.seq:
		return nil
	case last.prev == tip.seq:
		return l.accept(last, true)
	case !l.keyed && last.bytes-tip.bytes > maxBacklogBytes:
		return l.load(ctx, last.link)
	}
	err = l.chain.walk(ctx, tip.seq+1, last.link, scanBytes, func(p part) error { return l.accept(p, true) })
	if errors.Is(err, errHole) {
		return l.load(ctx, last.link)
	}
	return err
}

// create starts the chain, and so fixes the epoch for every node.
func (l *topicLog) create(ctx context.Context) (first part, err error) {
	if err := l.store.space.takeReserve(maxLinkSize); err != nil {
		return part{}, err
	}
	first.link = link{epoch: 1 + rand.Uint64N(1<<40-1), writer: l.store.nextWriter()} //nolint:gosec // an epoch is no secret
	err = l.chain.write(ctx, link{}, first, func(p part) { first = p })
	return first, err
}

// load starts the follower afresh at last.
func (l *topicLog) load(ctx context.Context, last link) (err error) {
	var state []hub.Keyed
	var covered snapshotMark
	if l.keyed {
		if state, covered, err = l.loadState(ctx, last); err != nil {
			return err
		}
	}
	var parts assembler
	if last.has(flagMore) {
		if err := l.chain.walk(ctx, last.first(), last, scanBytes, func(p part) error {
			parts.add(p)
			return nil
		}); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && (last.epoch != l.tip.epoch || last.seq > l.tip.seq) {
		l.parts, l.bookmarks, l.chores = parts, nil, chores{snapshot: covered}
		l.follower.Reset(ackproto.Position{Epoch: l.store.epochOf(last), Seq: last.head}, state)
		l.moveLocked(last)
	}
	return nil
}

package hub

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A budget shares Limits.RetainedBytes between topics. Memory is of two kinds.
//
// Pinned memory cannot be dropped: keyed state, idempotency keys, held requests
// and what Wait readers have not acked. It is refused to whoever would add too
// much of it, and may fill three quarters of the budget.
//
// History is the rest of the logs, and has all that is left. When that is too
// little, a goroutine frees some, which no publisher waits for.
type budget struct {
	hub   *Hub
	limit int64

	history, pinned atomic.Int64
	pages           atomic.Int64 // that replays are reading
	written         atomic.Int64 // history ever added: the clock by which a topic counts as in use
	exceeded        chan struct{}

	reporting  sync.Mutex
	reportedAt time.Duration
	reported   map[*account]uint64
}

func (b *budget) start(h *Hub) {
	b.hub, b.limit, b.exceeded = h, h.limits.RetainedBytes, make(chan struct{}, 1)
	b.reported, b.reportedAt = make(map[*account]uint64), -reportEvery
	h.background.Go(b.run)
}

func (b *budget) used() int64 { return b.history.Load() + b.pinned.Load() + b.pages.Load() }

func (b *budget) add(a *account, history, pinned int64) {
	if pinned != 0 {
		b.pinned.Add(pinned)
		a.pinned.Add(pinned)
	}
	if b.history.Add(history); history > 0 {
		b.written.Add(history)
	}
	if b.used() > b.limit {
		select {
		case b.exceeded <- struct{}{}:
		default:
		}
	}
}

// allows reports whether a topic may pin more. It must leave free half as much as
// it then holds, and its rule an eighth, so the largest are always refused first.
func (b *budget) allows(t *topic, size int64) bool {
	free := b.limit/4*3 - b.pinned.Load() - size
	return free >= (t.charge.pinned+size)/2 && free >= (t.account.pinned.Load()+size)/8
}

// tight reports whether some topics may soon be refused.
func (b *budget) tight() bool { return b.pinned.Load() > b.limit/4 }

// goal returns how much history is left after some has been freed.
func (b *budget) goal() int64 { return max(b.limit/10*9-b.pinned.Load()-b.pages.Load(), b.limit/8) }

// overdrawn reports whether history is being written faster than it is freed.
func (b *budget) overdrawn() bool { return b.history.Load() > b.goal()+b.limit/5 }

// pageSize returns how much a replay may fetch. Together, pages stay within a
// quarter of the budget until they are as small as they get.
func (b *budget) pageSize() int64 {
	return min(max((b.limit/4-b.pages.Load())/64, minPageBytes), pageBytes)
}

func (b *budget) run() {
	for {
		select {
		case <-b.exceeded:
		case <-b.hub.ctx.Done():
			return
		}
		for start := b.hub.now(); b.used() > b.limit && b.history.Load() > b.goal(); start = b.hub.now() {
			before := b.history.Load() - b.written.Load()
			b.reclaim()
			if b.reportEvictions(); b.history.Load()-b.written.Load() < before {
				continue
			}
			select { // readers are about to be sent what is left
			case <-time.After(max(reclaimWait, 4*(b.hub.now()-start))):
			case <-b.hub.ctx.Done():
				return
			}
		}
	}
}

// logs are one rule's topics with history.
type logs struct {
	inUse, unused []candidate
}

// reclaim frees history down to the goal. The rules that hold the most give first.
func (b *budget) reclaim() {
	byRule := make(map[*account]*logs)
	recent := b.written.Load() - b.limit/8
	for t := range b.hub.topics.locked() {
		if t.charge.history == 0 {
			continue
		}
		l := cmp.Or(byRule[t.account], new(logs))
		byRule[t.account] = l
		if c := (candidate{t, t.usedAt, t.charge.history}); t.readers.count > 0 || t.charge.usedAt > recent {
			l.inUse = append(l.inUse, c)
		} else {
			l.unused = append(l.unused, c)
		}
	}
	var rules []candidate
	for _, l := range byRule {
		rules = append(rules, candidate{size: sizeOf(l.inUse) + sizeOf(l.unused)})
	}
	share := level(rules, b.goal())
	for _, l := range byRule {
		l.shrinkTo(share)
	}
}

// shrinkTo leaves a rule its share. Topics in use and unused ones may each keep
// half, or what the others leave. So finished work makes way for new, and a busy
// topic does not push out a quiet one.
func (l *logs) shrinkTo(share int64) {
	unused := sizeOf(l.unused)
	kept := min(unused, max(share/2, share-sizeOf(l.inUse)))
	// Of the unused, the longest unused go first, but for those too small to matter.
	if excess := unused - kept; excess > 0 {
		small := unused / int64(len(l.unused)) / 4
		slices.SortFunc(l.unused, byLastUse)
		for _, c := range l.unused {
			if excess > 0 && c.size > small {
				c.shrinkTo(max(0, c.size-excess))
				excess -= c.size
			}
		}
	}
	// Of those in use, the longest are cut.
	longest := level(l.inUse, share-kept)
	for _, c := range l.inUse {
		if c.size > longest {
			c.shrinkTo(longest)
		}
	}
}

// level returns the size to which the largest must be cut for all to fit the goal.
func level(list []candidate, goal int64) int64 {
	slices.SortFunc(list, func(a, b candidate) int { return cmp.Compare(a.size, b.size) })
	for i, c := range list {
		if even := goal / int64(len(list)-i); c.size > even {
			return even
		}
		goal -= c.size
	}
	return math.MaxInt64
}

func sizeOf(list []candidate) (size int64) {
	for _, c := range list {
		size += c.size
	}
	return size
}

const reportEvery = time.Minute

// reportEvictions logs what each rule has lost since the last report, if that is long enough ago.
func (b *budget) reportEvictions() {
	b.reporting.Lock()
	defer b.reporting.Unlock()
	now := b.hub.now()
	if now < b.reportedAt+reportEvery {
		return
	}
	for _, a := range b.hub.accounts.all() {
		if evicted := a.evicted.Load(); evicted > b.reported[a] {
			b.hub.logger.Warn("events were evicted before their retention ended: raise limits.retained_bytes or limits.topics, or retain less",
				"rule", a.match, "events", evicted-b.reported[a], "topics_in_all", a.evictedTopics.Load())
			b.reported[a], b.reportedAt = evicted, now
		}
	}
}

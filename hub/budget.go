package hub

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// chargeLocked brings the topic's share of Limits.RetainedBytes up to date.
func (t *topic) chargeLocked() {
	var size int64
	if !t.forgotten {
		size = t.log.size + t.receipts.size() + t.pendingBytes
		if t.state != nil {
			size += t.state.size
		}
	}
	if size != t.charged {
		t.hub.retained.Add(size - t.charged)
		t.charged = size
	}
}

// makeRoom frees old events, if need be, so that size more bytes fit.
func (h *Hub) makeRoom(size int64) {
	full := func() bool { return h.retained.Load()+size > h.limits.RetainedBytes }
	if full() {
		h.reclaiming.run(h.now, full, func() { h.reclaim(h.limits.RetainedBytes*9/10 - size) })
	}
}

// reclaim shortens the longest logs until no more than goal is retained, so a
// busy topic cannot push out a quiet one's history.
func (h *Hub) reclaim(goal int64) {
	var logs []ranked
	for t := range h.allTopics() {
		t.mu.Lock()
		if t.log.size > 0 {
			logs = append(logs, ranked{t, t.log.size})
		}
		t.mu.Unlock()
	}
	if len(logs) == 0 {
		return
	}
	slices.SortFunc(logs, byRank)
	slices.Reverse(logs)
	for share := logs[0].rank; share > 0; {
		share = share * 3 / 4
		for _, r := range logs {
			excess := h.retained.Load() - goal
			if excess <= 0 {
				return
			}
			if r.rank <= share {
				break
			}
			r.topic.shrink(share, excess)
		}
	}
}

// shrink frees up to excess bytes, leaving the log no shorter than share.
// Readers under Wait keep what they need; stalled readers of other policies
// lose their queues.
func (t *topic) shrink(share, excess int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	goal := max(share, t.log.size-excess)
	if t.log.size <= goal {
		return
	}
	for s := range t.subscriptionsLocked() {
		if !s.live || t.log.bytesAfter(s.cursor) <= goal || s.roomLocked() > 0 {
			continue
		}
		switch {
		case t.latest():
			s.fallBehindLocked()
		case t.stored != nil:
			s.replayLocked()
		case t.rule.Policy == ackproto.Disconnect:
			s.cutLocked(ackproto.CauseQueueFull)
		}
	}
	t.surveyLocked()
	t.dropWhileLocked(func(uint64) bool { return t.log.size > goal })
	t.admitHeldLocked()
}

// checkBudgetLocked refuses a request that would overdraw Limits.RetainedBytes
// although old events have been freed. An eighth more is set aside for topics
// that hold next to nothing, so that one full topic does not stop the others.
func (t *topic) checkBudgetLocked(r *request) error {
	limit, retained := t.hub.limits.RetainedBytes, t.hub.retained.Load()
	if retained+r.size <= limit {
		return nil
	}
	harmless := t.charged <= limit/1024
	if t.latest() {
		_, growth := t.state.growth(r.events)
		if growth < 0 {
			return nil
		}
		harmless = growth == 0 && r.idempotency == Idempotency{}
	}
	if harmless && retained+r.size <= limit+limit/8 {
		return nil
	}
	return ackproto.Errorf(ackproto.OverLimit,
		"keyed state, idempotency keys and unacked events fill the %d bytes that the gateway may retain: delete keys, let readers catch up, or raise limits.retained_bytes", limit)
}

// A chore is work over all topics that publishers do when they meet a limit.
type chore struct {
	mu        sync.Mutex
	restUntil time.Duration
}

// run does the work if it is still needed, and reports whether the need has
// gone. After work that did not help it rests, so that refusals stay quick.
func (c *chore) run(now func() time.Duration, needed func() bool, work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if start := now(); needed() && start >= c.restUntil {
		work()
		if end := now(); needed() {
			c.restUntil = end + 10*(end-start)
		}
	}
	return !needed()
}

type ranked struct {
	topic *topic
	rank  int64
}

func byRank(a, b ranked) int { return cmp.Compare(a.rank, b.rank) }

package hub

import (
	"context"
	"sort"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/eventlog"
)

const (
	// tailAge is how long memory holds events that exist elsewhere too: in a
	// Store, or in the keyed state of a Latest topic.
	tailAge = 10 * time.Second
	// tailBytes is how much of a stored log stays in memory to serve quick resumes.
	tailBytes = 1 << 20
)

// history is a topic's log, and how much of it memory keeps: what the retention
// asks for, and whatever else a connected reader needs.
type history struct {
	topic *topic
	log   eventlog.Log
}

// exceeds reports whether the events after seq alone fill the retention.
func (h *history) exceeds(seq uint64) bool {
	t := h.topic
	bytes, _ := t.rule.policy.retention(t)
	return h.log.Head()-seq >= uint64(t.rule.Retain) || h.log.Size() > bytes && h.log.BytesAfter(seq-1) > bytes
}

func (h *history) expired(seq uint64, now time.Duration) bool {
	_, age := h.topic.rule.policy.retention(h.topic)
	return h.exceeds(seq) || now-h.log.AcceptedAt(seq) >= age
}

// oldest returns the oldest Seq that a new reader can get from memory.
func (h *history) oldest() uint64 {
	t, first, now := h.topic, h.log.First(), h.topic.hub.now()
	if first > h.log.Head() || !h.expired(first, now) {
		return first
	}
	oldest := first + uint64(sort.Search(int(h.log.Head()+1-first), func(i int) bool { return !h.expired(first+uint64(i), now) }))
	if t.rule.policy.promises() && t.readers.needed() < oldest {
		t.readers.recountNeeded()
		oldest = max(first, min(oldest, t.readers.needed()))
	}
	return oldest
}

// promised returns how many of the log's bytes exist nowhere else and may not be dropped.
func (h *history) promised() int64 {
	if t := h.topic; t.rule.policy.promises() && !t.sequencer.keepsLog() {
		return h.log.BytesAfter(t.readers.needed() - 1)
	}
	return 0
}

// dropWhile frees chunks, oldest first, while no reader needs them and unwanted
// agrees, given the Seq of the chunk's last event.
func (h *history) dropWhile(unwanted func(last uint64) bool) {
	needed := h.topic.readers.needed()
	h.log.DropWhile(func(last uint64) bool { return last < needed && unwanted(last) })
	h.topic.charge.update(h.topic)
}

// trim applies the limits on count and size.
func (h *history) trim() { h.dropWhile(h.exceeds) }

// ageOut also applies the limit on age, and returns when it next has work.
func (h *history) ageOut(now time.Duration) (next time.Duration) {
	h.topic.readers.recountNeeded()
	h.dropWhile(func(last uint64) bool { return h.expired(last, now) })
	next = never
	h.log.DropWhile(func(last uint64) bool { // only looks at the oldest chunk that is left
		_, age := h.topic.rule.policy.retention(h.topic)
		next = max(h.log.AcceptedAt(last)+min(age, topicLifetime), now+time.Second)
		return false
	})
	return next
}

// shrink frees the oldest events until the log holds no more than goal, or only
// what the policy will not give up.
func (h *history) shrink(goal int64) {
	t := h.topic
	retained, policy := t.rule.policy.retained(t), t.rule.policy
	for s := range t.readers.all() {
		gatewayOwes := s.room() > 0 && h.log.BytesAfter(s.position) > goal
		if s.live() && h.log.BytesAfter(policy.needs(s)-1) > goal && !gatewayOwes {
			policy.onPressure(s)
		}
	}
	t.readers.recountNeeded()
	h.dropWhile(func(uint64) bool { return h.log.Size() > goal })
	if !t.sequencer.keepsLog() {
		t.account.evicted.Add(retained - min(retained, policy.retained(t)))
	}
}

// locate finds where a reader starts that asks for what follows since, or else
// for the last few events. It calls use, with the mutex held, with that position
// and any gap that comes after it.
func (h *history) locate(ctx context.Context, since *ackproto.Position, last int, use func(start uint64, gap *ackproto.Gap) error) error {
	t := h.topic
	epoch, oldest, err := h.findOldest(ctx, since, last)
	if err != nil {
		return err
	}
	t.lock()
	defer t.unlock()
	if epoch != t.epoch {
		oldest = 1
	}
	switch before := min(oldest-1, t.head()); {
	case since == nil:
		return use(max(before, t.head()-min(t.head(), uint64(last))), nil)
	case *since == ackproto.Position{}:
		return use(before, nil)
	case !h.knows(*since):
		return use(before, &ackproto.Gap{Reason: ackproto.GapReset, Epoch: t.epoch, Seq: before})
	case since.Seq < before:
		return use(since.Seq, h.expiredGap(since.Seq, before))
	default:
		return use(since.Seq, nil)
	}
}

func (h *history) knows(p ackproto.Position) bool {
	return p.Epoch == h.topic.epoch && p.Seq <= h.log.Head()
}

// findOldest returns the oldest Seq that is retained of those that locate's reader asks for.
func (h *history) findOldest(ctx context.Context, since *ackproto.Position, last int) (epoch string, oldest uint64, err error) {
	t := h.topic
	if since == nil && last == 0 {
		return "", 1, nil
	}
	t.lock()
	// Another node may know the position that this one does not.
	if since != nil && since.Epoch != "" && !h.knows(*since) {
		t.unlock()
		if err := t.sequencer.sync(ctx); err != nil {
			return "", 0, err
		}
		t.lock()
	}
	epoch, from := t.epoch, uint64(1)
	if since == nil {
		from += t.head() - min(t.head(), uint64(last))
	} else if h.knows(*since) {
		from += since.Seq
	}
	oldest = h.oldest()
	if t.unlock(); from >= oldest {
		return epoch, from, nil
	}
	oldest, err = t.sequencer.oldest(ctx, from, oldest)
	return epoch, oldest, err
}

func (h *history) expiredGap(after, through uint64) *ackproto.Gap {
	return &ackproto.Gap{Reason: ackproto.GapExpired, Missed: through - after, Epoch: h.topic.epoch, Seq: through}
}

// read returns consecutive events, which start with the first that is retained
// after the given Seq, and the Seq of the last. It stops at through, after
// limit events, or once they exceed maxBytes.
func (h *history) read(ctx context.Context, epoch string, after, through uint64, limit, maxBytes int) (events [][]byte, last uint64, err error) {
	t := h.topic
	wanted := func() bool { return after < through && len(events) < limit && maxBytes > 0 }
	take := func(log *eventlog.Log) {
		for ; wanted() && after < log.Head(); after++ {
			events = append(events, withoutComma(log.At(after+1)))
			maxBytes -= len(events[len(events)-1])
		}
	}
	for wanted() {
		t.lock()
		oldest := h.oldest()
		if t.epoch != epoch || through > t.head() {
			err = t.justReset()
		} else if after+1 >= oldest {
			take(&h.log)
		}
		if t.unlock(); err != nil || !wanted() {
			break
		}
		var page *eventlog.Log
		if page, err = t.sequencer.read(ctx, after+1, min(through, oldest-1), uint64(limit-len(events))); err != nil || page.First() > after+1 && len(events) > 0 {
			break
		}
		after = page.First() - 1
		take(page)
	}
	return events, after, err
}

package hub

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

const (
	// replayPageBytes is how much a reader fetches from a Store at a time.
	replayPageBytes = 512 << 10
	refreshTimeout  = 2 * time.Second
	replayRetry     = 250 * time.Millisecond
)

// withOldest is withTopic, and also passes the oldest Seq that a reader from
// since can get. Only the Store knows that, where memory does not reach.
func (h *Hub) withOldest(ctx context.Context, name string, since *ackproto.Position, use func(t *topic, oldest uint64) error) error {
	if err := h.syncIfAhead(ctx, name, since); err != nil {
		return err
	}
	var stored Log
	from := uint64(1)
	err := h.withTopic(ctx, name, func(t *topic) error {
		if since == nil || t.latest() {
			return use(t, 0)
		}
		oldest := t.oldestLocked()
		if since.Epoch == t.epoch && since.Seq <= t.log.head {
			from += since.Seq
		}
		if t.stored == nil || from >= oldest {
			return use(t, oldest)
		}
		stored = t.stored.log
		return nil
	})
	if stored == nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	oldest, err := stored.Oldest(bounded, from)
	if err != nil {
		return err
	}
	return h.withTopic(ctx, name, func(t *topic) error { return use(t, min(oldest, t.log.head+1)) })
}

// readPage fetches events from a Store. If it retains none from there on, the
// page is empty and starts after head.
func readPage(ctx context.Context, stored Log, from, head uint64) (*eventLog, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	events, err := stored.Read(ctx, from, replayPageBytes)
	if err != nil {
		return nil, err
	}
	page := &eventLog{head: head}
	if len(events) > 0 && events[0].Seq <= head {
		page.head = events[0].Seq - 1
	}
	// The Store may be ahead of this node; readers never are.
	for i := 0; i < len(events) && page.head < head; i++ {
		page.append(&events[i])
	}
	return page, nil
}

func (p *Page) fillFromStore(ctx context.Context, stored Log, limit int) error {
	log, err := readPage(ctx, stored, p.Next.Seq+1, p.Seq)
	if err != nil {
		return err
	}
	if before := log.first() - 1; before > p.Next.Seq {
		p.Gap = cmp.Or(p.Gap, &ackproto.Gap{Reason: ackproto.GapExpired, Epoch: p.Epoch})
		p.Gap.Missed += before - p.Next.Seq
		p.Gap.Seq, p.Next.Seq = before, before
	}
	p.fill(log, limit)
	return nil
}

// claim takes over a named consumer. The caller must release it or start the
// subscription, which then does.
func (s *subscription) claim(ctx context.Context, name string, options SubscribeOptions, starting *sync.Mutex) error {
	var stored Log
	if err := s.session.hub.withTopic(ctx, name, func(t *topic) error {
		stored = t.stored.log
		return nil
	}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	consumer, err := stored.Claim(ctx, options.Subject, options.Consumer, func() {
		starting.Lock()
		defer starting.Unlock()
		if s.audience != nil {
			s.end(ackproto.UnsubscribedReplaced)
		}
	})
	if err == nil {
		s.consumer = consumer
	}
	return err
}

// restoreState returns a state like old that holds the given values.
func restoreState(old *keyedState, values []Keyed) *keyedState {
	k := newKeyedState(old.maxKeyless, old.maxDeletes)
	var encoded []byte
	for _, value := range slices.SortedFunc(slices.Values(values), func(a, b Keyed) int { return cmp.Compare(a.Seq, b.Seq) }) {
		encoded = append(value.Append(encoded[:0]), ',')
		k.put(&value.Event, encoded, value.Source)
	}
	k.journal = nil
	return k
}

package jetstream

import (
	"context"
	"slices"
)

// To find a subject's next message, NATS reads every block on the way, and
// stores nothing meanwhile. For a quiet topic that can be all the others' data.
// So a short run at a chain's end is followed backwards, by exact sequence.
const (
	maxTailMessages = 256
	maxTailBytes    = 2 << 20
)

// nearEnd returns the chain for a walk or seek that is likely to stay near its end.
func (c chain) nearEnd() chain {
	c.tryTail = true
	return c
}

// tail returns, oldest first, the stored messages up to seq and back to floor, for
// as long as wanted holds. It returns none if they are too many or out of reach.
func (c chain) tail(ctx context.Context, seq, floor uint64, wanted func(link) bool) (parts []part) {
	for size := 0; seq >= max(floor, 1); {
		if !c.tryTail || len(parts) == maxTailMessages || size >= maxTailBytes {
			return nil
		}
		m, err := c.stream.get(ctx, getRequest{Seq: seq})
		if err == nil && m.seq == 0 && c.startsAfter(ctx, seq) {
			break
		}
		p, damage := decodePart(m)
		if err != nil || damage != nil {
			return nil
		}
		if !wanted(p.link) {
			break
		}
		parts, seq, size = append(parts, p), p.prev, size+len(p.body)
	}
	slices.Reverse(parts)
	return parts
}

// startsAfter confirms that a missing message was removed. A deposed leader may
// just never have had it.
func (c chain) startsAfter(ctx context.Context, seq uint64) bool {
	oldest, err := c.next(ctx, 1)
	return err == nil && oldest.seq > seq
}

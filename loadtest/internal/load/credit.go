package load

import (
	"context"
	"sync/atomic"
)

// A credit counts the deliveries that healthy readers are still owed, and holds
// publishers at a limit.
type credit struct {
	owed  atomic.Int64
	limit int64
	// Held publishers wake when owed is down to refill. Waking for every event
	// would cost a write for every request.
	refill int64
	room   chan struct{}
}

// newCredit returns a credit whose limit allows the largest request.
func newCredit(limit, largest int64) *credit {
	limit = max(limit, largest)
	return &credit{limit: limit, refill: limit - max(largest, limit/16), room: make(chan struct{}, 1)}
}

// tryTake adds deliveries to what is owed, unless that would pass the limit.
func (c *credit) tryTake(deliveries int64) bool {
	for {
		owed := c.owed.Load()
		if owed+deliveries > c.limit {
			return false
		}
		if c.owed.CompareAndSwap(owed, owed+deliveries) {
			return true
		}
	}
}

// repay records deliveries that have been made.
func (c *credit) repay(deliveries int64) {
	if c.owed.Add(-deliveries) <= c.refill {
		select {
		case c.room <- struct{}{}:
		default:
		}
	}
}

// await returns when tryTake is worth another try, or ctx has ended.
func (c *credit) await(ctx context.Context) {
	select {
	case <-c.room:
	case <-ctx.Done():
	}
}

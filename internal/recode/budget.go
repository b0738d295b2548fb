package recode

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A budget bounds what is compressed for few readers. It counts bytes, since the
// clock would also count the time that a goroutine is kept off its core.
type budget struct {
	spentUntil atomic.Int64 // when all that was charged will have been earned
}

// A Share is one reader's own budget. A reader that takes more is limited by its
// inflating rather than its link, and would leave the others nothing.
type Share struct {
	budget
	// SweepTime is hub.Session.SweepTime for that reader.
	SweepTime func() time.Duration
}

// What is earned in a second.
const (
	usualBytes  = 32 << 20 // by each core, of which it takes about an eighth
	behindBytes = 4 << 20  // by each core, once a sweep has taken longer than slowSweep
	shareBytes  = 8 << 20
)

const (
	slowSweep = 20 * time.Millisecond
	// savings is how far back what was not spent counts.
	savings = time.Second
	// startBytes take as long to compress as it takes to start a message.
	startBytes = 1 << 10
)

func gatewayRate(sweep time.Duration) int {
	if sweep > slowSweep {
		return behindBytes * runtime.GOMAXPROCS(0)
	}
	return usualBytes * runtime.GOMAXPROCS(0)
}

var started = time.Now()

func (b *budget) allows() bool { return b.spentUntil.Load() <= int64(time.Since(started)+savings) }

func (b *budget) charge(size, bytesPerSecond int) (charged time.Duration) {
	charged = time.Duration(startBytes+size) * time.Second / time.Duration(bytesPerSecond)
	if now, spent := int64(time.Since(started)), b.spentUntil.Load(); spent < now {
		b.spentUntil.CompareAndSwap(spent, now)
	}
	b.spentUntil.Add(int64(charged))
	return charged
}

func (b *budget) refund(charged time.Duration) { b.spentUntil.Add(-int64(charged)) }

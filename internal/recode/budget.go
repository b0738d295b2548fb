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

// What each core earns in a second. The usual takes about an eighth of its time.
const (
	usualBytes  = 32 << 20
	behindBytes = 4 << 20 // once a sweep has taken longer than slowSweep
)

const (
	slowSweep = 20 * time.Millisecond
	// savings is how far back what was not spent counts.
	savings = time.Second
	// startBytes take as long to compress as it takes to start a message.
	startBytes = 1 << 10
)

var started = time.Now()

func (b *budget) allows() bool { return b.spentUntil.Load() <= int64(time.Since(started)+savings) }

func (b *budget) charge(size int, sweep time.Duration) (charged time.Duration) {
	rate := time.Duration(usualBytes)
	if sweep > slowSweep {
		rate = behindBytes
	}
	charged = time.Duration(startBytes+size) * time.Second / rate / time.Duration(runtime.GOMAXPROCS(0))
	if now, spent := int64(time.Since(started)), b.spentUntil.Load(); spent < now {
		b.spentUntil.CompareAndSwap(spent, now)
	}
	b.spentUntil.Add(int64(charged))
	return charged
}

func (b *budget) refund(charged time.Duration) { b.spentUntil.Add(-int64(charged)) }

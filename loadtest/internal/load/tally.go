package load

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// A tally counts deliveries for a share of the readers. There is one for each
// core, so that readers rarely wait for its lock.
type tally struct {
	mu         sync.Mutex // also guards those readers' positions
	deliveries int64
	latency    *hdrhistogram.Histogram // microseconds
}

func newTally() *tally {
	const digits = 3
	return &tally{latency: hdrhistogram.New(1, time.Hour.Microseconds(), digits)}
}

func (t *tally) recordLocked(count uint32, sent, now time.Duration) {
	t.deliveries += int64(count)
	// Clamping rules out the only error, a value beyond the histogram's range.
	_ = t.latency.RecordValues(min(max(now-sent, 0), time.Hour).Microseconds(), int64(count))
}

// take adds up the tallies and empties them.
func take(tallies ...*tally) *tally {
	sum := newTally()
	for _, t := range tallies {
		t.mu.Lock()
		sum.deliveries += t.deliveries
		sum.latency.Merge(t.latency)
		t.deliveries = 0
		t.latency.Reset()
		t.mu.Unlock()
	}
	return sum
}

// secondsAt returns the latency at a percentile, of a tally that take returned.
func (t *tally) secondsAt(percentile float64) float64 {
	return float64(t.latency.ValueAtPercentile(percentile)) / 1e6
}

package jetstream

import (
	"sync"

	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

// To purge a segment, NATS reads all that lies between its ends and stores
// nothing meanwhile. For a quiet topic that could be gigabytes of the others'
// records. So the stream is measured off in laps, and a segment that will be
// purged ends with its lap.

const lapBytes = 128 << 20

// laps counts what all topics write.
type laps struct {
	mu      sync.Mutex
	lastEnd uint64 // the seq at which the last lap ended
	bytes   int    // written since
}

func (l *laps) count(p codec.Part) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bytes += len(p.Body) + messageOverhead; l.bytes >= lapBytes {
		l.lastEnd, l.bytes = p.Seq, 0
	}
}

// endAt ends a lap whose length is unknown, since this node did not see it all.
func (l *laps) endAt(seq uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastEnd, l.bytes = max(l.lastEnd, seq), 0
}

// endedSince reports whether the message at seq belongs to an earlier lap.
func (l *laps) endedSince(seq uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return seq <= l.lastEnd
}

package jetstream

import (
	"math/bits"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

// A retention says which of a topic's events readers may still get. Reads apply
// it exactly; the space is freed later, a segment at a time.
type retention struct {
	events, bytes uint64
	age           time.Duration
}

var (
	keepAll = retention{hub.Unlimited, hub.Unlimited, hub.Unlimited}
	// keepNone suits a topic that is served from its keyed state alone.
	keepNone = retention{0, 0, hub.Unlimited}
)

func (l *topicLog) retentionOf(tip codec.Link) retention {
	switch {
	case l.rule().Policy == ackproto.Latest && !tip.Has(codec.FlagHistory):
		return keepNone
	case tip.Has(codec.FlagDurable) && !l.rule().Durable:
		return keepAll // the defaults of a rule that is not durable must not delete
	default:
		return retention{uint64(l.rule().Retain), uint64(l.rule().RetainBytes), l.rule().RetainAge}
	}
}

// at returns a test of whether the newest event of a link is retained, given
// the tip, the time, and the Seq from which a connected reader needs events.
func (r retention) at(tip codec.Link, now time.Time, needed uint64) func(codec.Link) bool {
	return func(k codec.Link) bool {
		return k.Head >= needed ||
			tip.Head-k.Head < r.events && tip.Bytes-k.Bytes < r.bytes && now.Sub(time.UnixMilli(k.TS)) < r.age
	}
}

// NATS reads every block that holds a subject in order to purge or count it, so
// a topic changes subject now and then.
const (
	minSegmentBytes      = 256 << 10
	maxSegmentBytes      = 16 << 20
	segmentsPerRetention = 4
)

// startsSegment reports whether next, which follows base, goes in a new segment.
func (r retention) startsSegment(base, next codec.Link) bool {
	if base.Head == 0 {
		return false
	}
	bytesPerEvent := next.Bytes / next.Head
	share := min(r.bytes, min(r.events, maxSegmentBytes)*bytesPerEvent) / segmentsPerRetention
	// A power of two keeps the boundaries in place as the mean size drifts.
	shift := bits.Len64(min(max(share, minSegmentBytes), maxSegmentBytes)) - 1
	period := max(r.age/segmentsPerRetention, time.Second).Milliseconds()
	return base.Bytes>>shift != next.Bytes>>shift || base.TS/period != next.TS/period
}

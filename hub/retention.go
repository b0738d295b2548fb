package hub

import (
	"sort"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// tailAge is how long memory holds events that exist elsewhere too: in a
// Store, or in the keyed state of a Latest topic.
const tailAge = 10 * time.Second

// tailBytes is how much of a stored log stays in memory to serve quick resumes.
const tailBytes = 1 << 20

// retention returns how much of the log memory keeps for its own sake. The log
// holds more while a connected reader needs it.
func (t *topic) retention() (bytes int64, age time.Duration) {
	switch {
	case t.latest():
		return maxChunk, tailAge
	case t.stored != nil:
		return min(t.rule.RetainBytes, tailBytes), min(t.rule.RetainAge, tailAge)
	default:
		return t.rule.RetainBytes, t.rule.RetainAge
	}
}

// exceedsLocked reports whether the events after seq alone fill the retention.
func (t *topic) exceedsLocked(seq uint64) bool {
	bytes, _ := t.retention()
	return t.log.head-seq >= uint64(t.rule.Retain) || t.log.size > bytes && t.log.bytesAfter(seq-1) > bytes
}

// ageLocked returns the age of an event that the log holds.
func (t *topic) ageLocked(seq uint64) time.Duration {
	return time.Since(time.UnixMilli(wirefmt.EncodedTS(t.log.at(seq))))
}

// oldestLocked returns the oldest Seq that a new reader can get from memory.
func (t *topic) oldestLocked() uint64 {
	_, age := t.retention()
	first := t.log.first()
	oldest := first + uint64(sort.Search(int(t.log.head+1-first), func(i int) bool {
		seq := first + uint64(i)
		return !t.exceedsLocked(seq) && t.ageLocked(seq) < age
	}))
	if t.rule.Policy == ackproto.Wait && t.neededLocked() < oldest {
		t.surveyLocked()
		oldest = max(first, min(oldest, t.neededLocked()))
	}
	return oldest
}

// neededLocked returns a Seq below which no connected reader needs the log.
func (t *topic) neededLocked() uint64 {
	needed := t.log.head + 1
	for _, a := range t.audiences {
		needed = min(needed, a.needed)
	}
	return needed
}

// surveyLocked makes neededLocked exact. Sweeps keep it nearly so.
func (t *topic) surveyLocked() {
	for _, a := range t.audiences {
		a.needed = t.log.head + 1
		for _, s := range a.subscriptions {
			a.needed = min(a.needed, s.neededLocked())
		}
	}
}

// dropWhileLocked frees chunks, oldest first, while no reader needs them and
// unwanted agrees, given the Seq of the chunk's last event.
func (t *topic) dropWhileLocked(unwanted func(last uint64) bool) {
	needed := t.neededLocked()
	for len(t.log.chunks) > 0 && t.log.chunks[0].next() <= needed && unwanted(t.log.chunks[0].next()-1) {
		t.log.dropChunk()
	}
	t.chargeLocked()
}

// trimLocked applies the limits on count and size.
func (t *topic) trimLocked() { t.dropWhileLocked(t.exceedsLocked) }

// ageOutLocked applies the limit on age, and returns when it next has work.
func (t *topic) ageOutLocked(now time.Duration) (next time.Duration) {
	_, age := t.retention()
	t.surveyLocked()
	t.dropWhileLocked(func(last uint64) bool { return t.exceedsLocked(last) || t.ageLocked(last) >= age })
	if len(t.log.chunks) == 0 {
		return never
	}
	return now + max(min(age, topicLifetime)-t.ageLocked(t.log.chunks[0].next()-1), time.Second)
}

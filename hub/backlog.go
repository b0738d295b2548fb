package hub

import (
	"math"
	"sort"
)

// A backlog is what a Latest reader has yet to get from the keyed state.
//
// The reader walks round the slots, and needs a slot's event if that is newer
// than its last visit. One walk covers a stretch of slots at one Seq, so the
// backlog is a short list of stretches however many keys have changed.
type backlog struct {
	position int       // the next slot to visit
	behind   []stretch // slots before position, visited in this lap
	ahead    []stretch // the others; the last stretch has no end

	joined       uint64 // the reader never knew the keys deleted up to this Seq
	keylessSent  uint64 // it needs the events without a key after this Seq
	keysGoFirst  bool   // alternates, so that neither kind starves the other
	settled      uint64 // the head when the counts were last exact
	waiting      uint64
	waitingKeyed uint64
}

type stretch struct {
	end       int
	visitedAt uint64
}

// newBacklog starts a backlog for a reader that has all events up to seq.
func newBacklog(seq uint64) *backlog {
	return &backlog{ahead: []stretch{{math.MaxInt, seq}}, keylessSent: seq, settled: seq}
}

// newSnapshot starts a backlog for a reader that has nothing.
func newSnapshot(k *keyedState, head uint64) *backlog {
	b := &backlog{
		ahead: []stretch{{end: math.MaxInt}}, joined: head, keylessSent: head, settled: head,
		waiting: uint64(k.current()), waitingKeyed: uint64(k.keys()),
	}
	if n := len(k.keyless); n > 0 {
		b.keylessSent = k.keyless[n-1].seq - 1
	}
	return b
}

// deletesSent returns the Seq up to which the reader needs no delete.
func (b *backlog) deletesSent() uint64 { return max(b.joined, b.ahead[0].visitedAt) }

func (b *backlog) needs(s stamp, visitedAt uint64) bool {
	return s.seq() > visitedAt && (!s.deleted() || s.seq() > b.joined)
}

// next returns the first slot from i on that the reader needs, or end.
func (b *backlog) next(k *keyedState, i, end int, visitedAt uint64) int {
	for i < end {
		switch {
		case b.needs(k.stamps[i], visitedAt):
			return i
		case k.newest[i/blockSize].seq() <= visitedAt:
			i += blockSize - i%blockSize
		default:
			i++
		}
	}
	return end
}

// settle makes the counts exact at head, and returns how many waiting events
// have been replaced since they last were.
func (b *backlog) settle(k *keyedState, head uint64) (skipped uint64) {
	arrived := head - b.settled
	if arrived <= uint64(len(k.journal)) {
		for _, r := range k.journal[uint64(len(k.journal))-arrived:] {
			if r.slot != noSlot && !b.needs(r.old, b.visitedAt(int(r.slot))) {
				b.waitingKeyed++
			}
		}
	} else {
		b.waitingKeyed = b.countKeyed(k)
	}
	waiting := b.waitingKeyed + uint64(len(b.keyless(k)))
	skipped = b.waiting + arrived - waiting
	b.waiting, b.settled = waiting, head
	return skipped
}

func (b *backlog) visitedAt(slot int) uint64 {
	stretches := b.ahead
	if slot < b.position {
		stretches = b.behind
	}
	return stretches[sort.Search(len(stretches), func(i int) bool { return slot < stretches[i].end })].visitedAt
}

func (b *backlog) countKeyed(k *keyedState) (count uint64) {
	i := 0
	for _, stretches := range [][]stretch{b.behind, b.ahead} {
		for _, s := range stretches {
			end := min(s.end, len(k.stamps))
			for i = b.next(k, i, end, s.visitedAt); i < end; i = b.next(k, i+1, end, s.visitedAt) {
				count++
			}
		}
	}
	return count
}

func (b *backlog) keyless(k *keyedState) []stamped {
	return k.keyless[sort.Search(len(k.keyless), func(i int) bool { return k.keyless[i].seq > b.keylessSent }):]
}

// take passes waiting events to send until that refuses one, and reports
// whether the walk has passed the last slot. The backlog must be settled.
func (b *backlog) take(k *keyedState, send func(*stamped) bool) (lapped bool) {
	keysGoFirst := b.keysGoFirst
	b.keysGoFirst = !keysGoFirst
	if keysGoFirst {
		lapped = b.takeKeyed(k, send)
	}
	for _, event := range b.keyless(k) {
		if !send(&event) {
			return lapped
		}
		b.keylessSent = event.seq
		b.waiting--
	}
	if !keysGoFirst {
		lapped = b.takeKeyed(k, send)
	}
	return lapped
}

func (b *backlog) takeKeyed(k *keyedState, send func(*stamped) bool) (lapped bool) {
	for b.waitingKeyed > 0 {
		s := b.ahead[0]
		end := min(s.end, len(k.stamps))
		i := b.next(k, b.position, end, s.visitedAt)
		for ; i < end && send(&k.slots[i].stamped); i = b.next(k, i+1, end, s.visitedAt) {
			b.waiting--
			b.waitingKeyed--
		}
		switch {
		case i < end:
			b.visit(i)
			return lapped
		case end < len(k.stamps):
			b.visit(end)
			b.ahead = b.ahead[1:]
		default:
			b.visit(math.MaxInt)
			b.position, b.ahead, b.behind, lapped = 0, b.behind, nil, true
		}
	}
	// No key is waiting, so all slots count as visited.
	b.behind, b.ahead = b.behind[:0], append(b.ahead[:0], stretch{math.MaxInt, b.settled})
	position := b.position
	b.position = 0
	b.visit(position)
	return true
}

// visit moves the position on to end.
func (b *backlog) visit(end int) {
	if n := len(b.behind); n > 0 && b.behind[n-1].visitedAt == b.settled {
		b.behind[n-1].end = end
	} else if end > b.position {
		b.behind = append(b.behind, stretch{end, b.settled})
	}
	b.position = end
}

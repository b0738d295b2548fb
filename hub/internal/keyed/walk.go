package keyed

import (
	"math"
	"sort"
)

// A Walk is what a reader has yet to get from a State.
//
// The reader goes round the slots, and needs a slot's event if that is newer
// than its last visit. One visit covers a range of slots at one Seq, so a Walk
// is a short list of visits however many keys have changed.
type Walk struct {
	state    *State
	position int     // the next slot to visit
	behind   []visit // of the slots before position, in this lap
	ahead    []visit // of the others, in the last lap; the last one has no end

	joined       uint64 // the reader never knew the keys deleted up to this Seq
	keylessSent  uint64 // it needs the events without a key after this Seq
	keysGoFirst  bool   // alternates, so that neither kind starves the other
	counted      uint64 // the head when the counts were last exact
	waiting      uint64
	waitingKeyed uint64
}

// A visit says that the reader has all events up to seq, in the slots up to end.
type visit struct {
	end int
	seq uint64
}

// WalkAfter starts a walk for a reader that has all events up to seq.
func (k *State) WalkAfter(seq uint64) *Walk {
	return &Walk{state: k, ahead: []visit{{math.MaxInt, seq}}, keylessSent: seq, counted: seq}
}

// Snapshot starts a walk for a reader that has nothing.
func (k *State) Snapshot(head uint64) *Walk {
	w := &Walk{
		state: k, ahead: []visit{{end: math.MaxInt}}, joined: head, keylessSent: head, counted: head,
		waiting: uint64(k.Current()), waitingKeyed: uint64(k.Keys()),
	}
	if entry, ok := k.Keyless(); ok {
		w.keylessSent = entry.Seq - 1
	}
	return w
}

// Waiting returns how many events the reader lacked at the last Recount.
func (w *Walk) Waiting() uint64 { return w.waiting }

// DeletesSent returns the Seq up to which the reader needs no delete.
func (w *Walk) DeletesSent() uint64 { return max(w.joined, w.ahead[0].seq) }

// Lost reports whether the state has forgotten a delete that the reader may need.
func (w *Walk) Lost() bool { return w.DeletesSent() < w.state.forgotten }

func (w *Walk) needs(s stamp, visited uint64) bool {
	return s.seq() > visited && (!s.deleted() || s.seq() > w.joined)
}

// next returns the first slot from i on that the reader needs, or end.
func (w *Walk) next(i, end int, visited uint64) int {
	for k := w.state; i < end; {
		switch {
		case w.needs(k.stamps[i], visited):
			return i
		case k.newest[i/blockSize].seq() <= visited:
			i += blockSize - i%blockSize
		default:
			i++
		}
	}
	return end
}

// Recount makes the counts exact at head, and returns how many waiting events
// have been replaced since they last were.
func (w *Walk) Recount(head uint64) (skipped uint64) {
	arrived, journal := head-w.counted, w.state.journal
	if arrived <= uint64(len(journal)) {
		for _, r := range journal[uint64(len(journal))-arrived:] {
			if r.slot != NoSlot && !w.needs(r.old, w.visited(int(r.slot))) {
				w.waitingKeyed++
			}
		}
	} else {
		w.waitingKeyed = w.countKeyed()
	}
	waiting := w.waitingKeyed + uint64(len(w.keyless()))
	skipped = w.waiting + arrived - waiting
	w.waiting, w.counted = waiting, head
	return skipped
}

func (w *Walk) visited(slot int) uint64 {
	visits := w.ahead
	if slot < w.position {
		visits = w.behind
	}
	return visits[sort.Search(len(visits), func(i int) bool { return slot < visits[i].end })].seq
}

func (w *Walk) countKeyed() (count uint64) {
	i := 0
	for _, visits := range [][]visit{w.behind, w.ahead} {
		for _, v := range visits {
			end := min(v.end, len(w.state.stamps))
			for i = w.next(i, end, v.seq); i < end; i = w.next(i+1, end, v.seq) {
				count++
			}
		}
	}
	return count
}

func (w *Walk) keyless() []Entry {
	all := w.state.keyless
	return all[sort.Search(len(all), func(i int) bool { return all[i].Seq > w.keylessSent }):]
}

// Take passes waiting events to send until that refuses one, and reports
// whether the walk has passed the last slot. Recount must come first.
func (w *Walk) Take(send func(*Entry) bool) (lapped bool) {
	keysGoFirst := w.keysGoFirst
	w.keysGoFirst = !keysGoFirst
	if keysGoFirst {
		lapped = w.takeKeyed(send)
	}
	keyless := w.keyless()
	for i := range keyless {
		if !send(&keyless[i]) {
			return lapped
		}
		w.keylessSent = keyless[i].Seq
		w.waiting--
	}
	if !keysGoFirst {
		lapped = w.takeKeyed(send)
	}
	return lapped
}

func (w *Walk) takeKeyed(send func(*Entry) bool) (lapped bool) {
	for k := w.state; w.waitingKeyed > 0; {
		v := w.ahead[0]
		end := min(v.end, len(k.stamps))
		i := w.next(w.position, end, v.seq)
		for ; i < end && send(&k.slots[i].Entry); i = w.next(i+1, end, v.seq) {
			w.waiting--
			w.waitingKeyed--
		}
		switch {
		case i < end:
			w.moveTo(i)
			return lapped
		case end < len(k.stamps):
			w.moveTo(end)
			w.ahead = w.ahead[1:]
		default:
			w.moveTo(math.MaxInt)
			w.position, w.ahead, w.behind, lapped = 0, w.behind, nil, true
		}
	}
	// No key is waiting, so all slots count as visited.
	w.behind, w.ahead = w.behind[:0], append(w.ahead[:0], visit{math.MaxInt, w.counted})
	position := w.position
	w.position = 0
	w.moveTo(position)
	return true
}

// moveTo records a visit to the slots from the position up to end.
func (w *Walk) moveTo(end int) {
	if n := len(w.behind); n > 0 && w.behind[n-1].seq == w.counted {
		w.behind[n-1].end = end
	} else if end > w.position {
		w.behind = append(w.behind, visit{end, w.counted})
	}
	w.position = end
}

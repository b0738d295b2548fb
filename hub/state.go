package hub

import (
	"bytes"
	"iter"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// keyedState holds the last event of each key. A key keeps its slot for as
// long as it lives, so a reader that walks the slots gives every key its turn.
type keyedState struct {
	index  map[string]int32
	slots  []slot
	stamps []stamp // beside slots, so that walks touch little memory
	newest []stamp // the highest stamp in each block of slots
	free   []int32
	guess  int32 // the slot after the last one found

	pushed     slotList // keys that a ttl can expire, oldest first
	deletes    slotList // oldest first
	maxDeletes int
	forgotten  uint64 // Seq of the newest delete that has been dropped

	keyless    []stamped // the last events without a key, oldest first
	maxKeyless int

	// journal says what each of the most recent events replaced. It spares a
	// reader that is behind from recounting all slots at every turn.
	journal []replacement

	size int64
}

const (
	blockSize    = 64
	slotOverhead = 160 // a slot, its stamp and its entry in the index
	noSlot       = -1
)

// A stamp is an event's Seq with a last bit that marks a delete. A free slot's is 0.
type stamp uint64

func stampOf(event *ackproto.Event) stamp {
	if event.Delete {
		return stamp(event.Seq<<1 | 1)
	}
	return stamp(event.Seq << 1)
}

func (s stamp) seq() uint64   { return uint64(s >> 1) }
func (s stamp) deleted() bool { return s&1 == 1 }

type slot struct {
	key, source string
	stamped
	prev, next int32
}

// stamped is an event in its encoded form, with the comma. text never changes.
type stamped struct {
	text     []byte
	seq      uint64
	dataSize int
}

func (s *stamped) event(key string) ackproto.Event {
	end := len(s.text) - len("},")
	return ackproto.Event{Seq: s.seq, TS: wirefmt.EncodedTS(s.text), Key: key, Data: s.text[end-s.dataSize : end : end]}
}

type replacement struct {
	slot int32 // noSlot for an event without a key
	old  stamp
}

func newKeyedState(maxKeyless, maxDeletes int) *keyedState {
	return &keyedState{pushed: emptyList, deletes: emptyList, maxKeyless: maxKeyless, maxDeletes: maxDeletes}
}

// keys returns how many keys have a value.
func (k *keyedState) keys() int { return len(k.index) - k.deletes.length }

// current returns how many events a snapshot holds.
func (k *keyedState) current() int { return k.keys() + min(len(k.keyless), 1) }

func (k *keyedState) put(event *ackproto.Event, encoded []byte, source string) {
	entry := stamped{bytes.Clone(encoded), event.Seq, len(event.Data)}
	k.size += int64(len(encoded))
	if event.Key == "" {
		if k.keyless = append(k.keyless, entry); len(k.keyless) > k.maxKeyless {
			k.size -= int64(len(k.keyless[0].text))
			k.keyless[0] = stamped{}
			k.keyless = k.keyless[1:]
		}
		k.record(replacement{slot: noSlot})
		return
	}
	i := k.slotFor(event.Key)
	k.record(replacement{i, k.stamps[i]})
	k.vacate(i)
	k.place(i, entry, stampOf(event), source)
	if k.deletes.length > k.maxDeletes {
		k.forgetDeletes(k.slots[k.deletes.first].seq)
	}
}

func (k *keyedState) place(i int32, entry stamped, mark stamp, source string) {
	k.slots[i].stamped, k.slots[i].source = entry, source
	k.stamps[i] = mark
	k.newest[i/blockSize] = max(k.newest[i/blockSize], k.stamps[i])
	if list := k.listOf(i); list != nil {
		list.push(k.slots, i)
	}
}

// record keeps the journal at an eighth to a quarter of the slots: a reader
// that is further behind than that might as well recount.
func (k *keyedState) record(r replacement) {
	if keep := len(k.slots) / 8; len(k.journal) > 2*keep {
		k.journal = append(k.journal[:0], k.journal[len(k.journal)-keep:]...)
	}
	k.journal = append(k.journal, r)
}

// find returns a key's slot. Sources tend to send their keys in the same order
// each time, and following that order spares a cache miss in a large index.
func (k *keyedState) find(key string) (i int32, known bool) {
	i = k.guess
	if known = int(i) < len(k.slots) && k.slots[i].key == key && key != ""; !known {
		i, known = k.index[key]
	}
	if known {
		k.guess = i + 1
	}
	return i, known
}

func (k *keyedState) slotFor(key string) int32 {
	i, ok := k.find(key)
	if ok {
		return i
	}
	if n := len(k.free); n > 0 {
		i, k.free = k.free[n-1], k.free[:n-1]
	} else {
		i = int32(len(k.slots))
		k.slots, k.stamps = append(k.slots, slot{}), append(k.stamps, 0)
		if i%blockSize == 0 {
			k.newest = append(k.newest, 0)
		}
	}
	if k.index == nil {
		k.index = make(map[string]int32)
	}
	k.index[key], k.slots[i].key = i, key
	k.size += int64(slotOverhead + len(key))
	return i
}

// vacate takes a slot's event out of its list and of the size.
func (k *keyedState) vacate(i int32) {
	if list := k.listOf(i); list != nil {
		list.remove(k.slots, i)
	}
	k.size -= int64(len(k.slots[i].text))
}

func (k *keyedState) listOf(i int32) *slotList {
	switch {
	case k.stamps[i].deleted():
		return &k.deletes
	case k.stamps[i] != 0 && k.slots[i].source == "":
		return &k.pushed
	default:
		return nil
	}
}

// forgetDeletes frees the slots of the deletes up to seq.
func (k *keyedState) forgetDeletes(seq uint64) {
	for i := k.deletes.first; i != noSlot && k.slots[i].seq <= seq; i = k.deletes.first {
		k.forgotten = k.slots[i].seq
		k.vacate(i)
		k.size -= int64(slotOverhead + len(k.slots[i].key))
		delete(k.index, k.slots[i].key)
		k.slots[i], k.stamps[i] = slot{}, 0
		k.free = append(k.free, i)
	}
	if len(k.index) == 0 {
		k.index, k.slots, k.stamps, k.newest, k.free, k.journal = nil, nil, nil, nil, nil, nil
	}
}

// sparse reports whether most slots are free.
func (k *keyedState) sparse() bool { return len(k.free) > max(len(k.index), blockSize) }

// compact gives up the free slots. It moves keys, so no backlog may exist.
func (k *keyedState) compact() {
	old := *k
	k.index, k.slots, k.stamps, k.newest, k.free, k.journal = nil, nil, nil, nil, nil, nil
	k.pushed, k.deletes = emptyList, emptyList
	move := func(from int32) {
		s := &old.slots[from]
		k.place(k.slotFor(s.key), s.stamped, old.stamps[from], s.source)
	}
	for _, list := range []slotList{old.pushed, old.deletes} {
		for i := list.first; i != noSlot; i = old.slots[i].next {
			move(i)
		}
	}
	for i := range int32(len(old.slots)) {
		if old.stamps[i] != 0 && old.listOf(i) == nil {
			move(i)
		}
	}
	k.size = old.size
}

// value returns the slot of a key that has a value.
func (k *keyedState) value(key string) (*slot, bool) {
	i, ok := k.find(key)
	if !ok || k.stamps[i].deleted() {
		return nil, false
	}
	return &k.slots[i], true
}

// values yields what a snapshot holds.
func (k *keyedState) values() iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		if n := len(k.keyless); n > 0 && !yield(&slot{stamped: k.keyless[n-1]}) {
			return
		}
		for i, stamp := range k.stamps {
			if stamp != 0 && !stamp.deleted() && !yield(&k.slots[i]) {
				return
			}
		}
	}
}

// snapshot returns the values. Their Data is shared and read-only.
func (k *keyedState) snapshot() []Keyed {
	all := make([]Keyed, 0, k.current())
	for s := range k.values() {
		all = append(all, s.keyed())
	}
	return all
}

func (s *slot) keyed() Keyed { return Keyed{s.event(s.key), s.source} }

// unknown returns how many of the events set a key that has no value.
func (k *keyedState) unknown(events []ackproto.Event) (count int) {
	for i := range events {
		if _, had := k.value(events[i].Key); !had && !events[i].Delete && events[i].Key != "" {
			count++
		}
	}
	return count
}

// growth returns how many keys, and about how many bytes, events would add.
// A value that is less than twice the size of the one it replaces adds none, so
// that a full gateway still takes updates.
func (k *keyedState) growth(events []ackproto.Event) (keys int, size int64) {
	final := make(map[string]*ackproto.Event, len(events))
	for i := range events {
		final[events[i].Key] = &events[i]
	}
	delete(final, "")
	for key, event := range final {
		switch old, had := k.value(key); {
		case had && event.Delete:
			keys--
			size -= int64(slotOverhead + len(old.text))
		case had:
			size += int64(max(0, len(event.Data)-2*old.dataSize))
		case !event.Delete:
			keys++
			size += int64(slotOverhead + event.Size())
		}
	}
	return keys, size
}

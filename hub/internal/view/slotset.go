package view

import (
	"iter"
	"math/bits"
)

// A mark is what a reader has to do with a slot.
type mark uint32

const (
	held   mark = 1 << iota // the reader has been sent a value of the key
	queued                  // the key's value is still to be sent
	marks  = held | queued
)

// A slotSet maps slots to their marks. A reader has one lookup for each event
// that it gets, and a thousand readers' sets must fit the cache together, so an
// entry is four bytes: the slot plus one, and then the marks.
type slotSet struct {
	entries []mark // open addressing; 0 is empty
	length  int
}

func slotOf(entry mark) int32 { return int32(entry>>2) - 1 }

func (s *slotSet) home(slot int32) int {
	const golden = 0x9e3779b9
	home, _ := bits.Mul32(uint32(slot)*golden, uint32(len(s.entries)))
	return int(home)
}

// place returns where a slot is, or where it would go.
func (s *slotSet) place(slot int32) int {
	i := s.home(slot)
	for s.entries[i] != 0 && slotOf(s.entries[i]) != slot {
		i = (i + 1) & (len(s.entries) - 1)
	}
	return i
}

// find returns a slot's entry, or nil. It is valid until the next add or remove.
func (s *slotSet) find(slot int32) *mark {
	if s.length > 0 {
		if entry := &s.entries[s.place(slot)]; *entry != 0 {
			return entry
		}
	}
	return nil
}

// add is find, but gives a slot that is missing an entry without marks.
func (s *slotSet) add(slot int32) *mark {
	if 4*(s.length+1) > 3*len(s.entries) {
		s.resize(max(4, 2*len(s.entries)))
	}
	entry := &s.entries[s.place(slot)]
	if *entry == 0 {
		*entry = mark(slot+1) << 2
		s.length++
	}
	return entry
}

// remove returns the marks that a slot had.
func (s *slotSet) remove(slot int32) mark {
	if s.find(slot) == nil {
		return 0
	}
	hole, mask := s.place(slot), len(s.entries)-1
	removed := s.entries[hole]
	for i := (hole + 1) & mask; s.entries[i] != 0; i = (i + 1) & mask {
		if (i-s.home(slotOf(s.entries[i])))&mask >= (i-hole)&mask {
			s.entries[hole], hole = s.entries[i], i
		}
	}
	s.entries[hole] = 0
	if s.length--; 16*s.length < len(s.entries) && len(s.entries) > 64 {
		s.resize(len(s.entries) / 4)
	}
	return removed & marks
}

func (s *slotSet) resize(size int) {
	old := s.entries
	s.entries = make([]mark, size)
	for _, entry := range old {
		if entry != 0 {
			s.entries[s.place(slotOf(entry))] = entry
		}
	}
}

func (s *slotSet) all() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for _, entry := range s.entries {
			if entry != 0 && !yield(slotOf(entry)) {
				return
			}
		}
	}
}

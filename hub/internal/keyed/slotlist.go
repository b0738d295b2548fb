package keyed

// A slotList links slots in the order in which they were written.
type slotList struct {
	first, last int32
	length      int
}

var emptyList = slotList{first: NoSlot, last: NoSlot}

func (l *slotList) push(slots []Slot, i int32) {
	slots[i].prev, slots[i].next = l.last, NoSlot
	if l.last == NoSlot {
		l.first = i
	} else {
		slots[l.last].next = i
	}
	l.last = i
	l.length++
}

func (l *slotList) remove(slots []Slot, i int32) {
	prev, next := slots[i].prev, slots[i].next
	if prev == NoSlot {
		l.first = next
	} else {
		slots[prev].next = next
	}
	if next == NoSlot {
		l.last = prev
	} else {
		slots[next].prev = prev
	}
	l.length--
}

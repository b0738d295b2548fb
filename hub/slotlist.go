package hub

// A slotList links slots in the order in which they were written.
type slotList struct {
	first, last int32
	length      int
}

var emptyList = slotList{first: noSlot, last: noSlot}

func (l *slotList) push(slots []slot, i int32) {
	slots[i].prev, slots[i].next = l.last, noSlot
	if l.last == noSlot {
		l.first = i
	} else {
		slots[l.last].next = i
	}
	l.last = i
	l.length++
}

func (l *slotList) remove(slots []slot, i int32) {
	prev, next := slots[i].prev, slots[i].next
	if prev == noSlot {
		l.first = next
	} else {
		slots[prev].next = next
	}
	if next == noSlot {
		l.last = prev
	} else {
		slots[next].prev = prev
	}
	l.length--
}

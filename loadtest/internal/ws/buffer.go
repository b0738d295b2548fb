package ws

import "sync"

// readSize holds any one write of a server that keeps up.
const readSize = 256 << 10

var spare = sync.Pool{New: func() any { return new(make([]byte, 0, readSize)) }}

// A buffer borrows its memory only while it holds something, so thousands of
// sockets take turns with a block that stays in the CPU's cache.
type buffer struct {
	data     []byte
	borrowed *[]byte
}

func (b *buffer) borrow() {
	if b.borrowed == nil {
		b.borrowed, _ = spare.Get().(*[]byte)
		b.data = *b.borrowed
	}
}

// giveBack returns the memory of an empty buffer, with any growth.
func (b *buffer) giveBack() {
	if b.borrowed != nil && len(b.data) == 0 {
		*b.borrowed = b.data
		spare.Put(b.borrowed)
		*b = buffer{}
	}
}

func (b *buffer) add(data []byte) {
	if len(data) > 0 {
		b.borrow()
		b.data = append(b.data, data...)
	}
}

// keep drops all but the last n bytes.
func (b *buffer) keep(n int) {
	if n < len(b.data) {
		b.data = b.data[:copy(b.data, b.data[len(b.data)-n:])]
	}
}

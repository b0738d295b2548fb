package link

import (
	"bytes"
	"sync"
)

// shareFrom is the size from which bytes are written in place. Copying fewer
// costs less than a separate piece in the write.
const shareFrom = 1024

// A Batch is the pieces of one write.
type Batch struct {
	// Text is for the caller to append to. It is written in order with what is shared.
	Text []byte

	pieces []piece
	sealed int // Text up to here is in pieces
	size   int // of the pieces
	vector
}

type piece struct {
	bytes  []byte
	shared bool // it never changes; otherwise it is part of Text
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch for Link.Send.
func NewBatch() *Batch { return batches.Get().(*Batch) }

func batchOf(p []byte) *Batch {
	b := NewBatch()
	b.Text = append(b.Text, p...)
	return b
}

func (b *Batch) release() {
	clear(b.pieces)
	b.pieces, b.Text, b.sealed, b.size = b.pieces[:0], b.Text[:0], 0, 0
	batches.Put(b)
}

// Share adds bytes that never change, so that many links can write them uncopied.
func (b *Batch) Share(p []byte) {
	if len(p) < shareFrom {
		b.Text = append(b.Text, p...)
		return
	}
	b.seal()
	b.add(piece{p, true})
}

func (b *Batch) seal() {
	if len(b.Text) > b.sealed {
		b.add(piece{bytes: b.Text[b.sealed:]})
		b.sealed = len(b.Text)
	}
}

func (b *Batch) add(p piece) {
	b.pieces = append(b.pieces, p)
	b.size += len(p.bytes)
}

// appendRest appends all but the first written bytes to queue, in memory that
// outlives b.
func (b *Batch) appendRest(queue [][]byte, written int) [][]byte {
	for _, p := range b.pieces {
		rest := p.bytes[min(written, len(p.bytes)):]
		written -= len(p.bytes) - len(rest)
		if len(rest) == 0 {
			continue
		}
		if !p.shared {
			rest = bytes.Clone(rest)
		}
		queue = append(queue, rest)
	}
	return queue
}

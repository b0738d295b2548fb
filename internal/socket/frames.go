package socket

import (
	"bytes"
	"encoding/binary"
	"math"
	"sync"

	"github.com/spillway-gateway/spillway/hub"
)

// The first byte of an unfragmented frame (RFC 6455, section 5.2).
const (
	textFrame  = 0x81
	closeFrame = 0x88
	pingFrame  = 0x89
)

// shareFrom is the size from which a run is written in place. Copying a shorter
// one costs less than a separate piece in the write.
const shareFrom = 1024

// frames are whole WebSocket frames, as the pieces of one write.
type frames struct {
	pieces  []piece
	scratch []byte
	sealed  int // scratch up to here is in pieces
	size    int // of the pieces
	vector
}

type piece struct {
	bytes  []byte
	shared bool // it never changes; otherwise it is scratch
}

var framePool = sync.Pool{New: func() any { return new(frames) }}

func newFrames() *frames { return framePool.Get().(*frames) }

func (f *frames) release() {
	clear(f.pieces)
	f.pieces, f.scratch, f.sealed, f.size = f.pieces[:0], f.scratch[:0], 0, 0
	framePool.Put(f)
}

func (f *frames) addMessage(message *hub.Message) {
	switch size := message.Size; {
	case size < 126:
		f.scratch = append(f.scratch, textFrame, byte(size))
	case size <= math.MaxUint16:
		f.scratch = binary.BigEndian.AppendUint16(append(f.scratch, textFrame, 126), uint16(size))
	default:
		f.scratch = binary.BigEndian.AppendUint64(append(f.scratch, textFrame, 127), uint64(size))
	}
	f.scratch = append(f.scratch, message.Text...)
	for _, run := range message.Runs {
		if len(run) < shareFrom {
			f.scratch = append(f.scratch, run...)
		} else {
			f.seal()
			f.add(piece{run, true})
		}
	}
	f.scratch = append(f.scratch, message.End...)
}

func (f *frames) seal() {
	if len(f.scratch) > f.sealed {
		f.add(piece{bytes: f.scratch[f.sealed:]})
		f.sealed = len(f.scratch)
	}
}

func (f *frames) add(p piece) {
	f.pieces = append(f.pieces, p)
	f.size += len(p.bytes)
}

// appendRest appends all but the first written bytes to queue, in memory that
// outlives f.
func (f *frames) appendRest(queue [][]byte, written int) [][]byte {
	for _, p := range f.pieces {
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

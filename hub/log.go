package hub

import (
	"slices"
	"sort"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A log's chunks double in size between these bounds, so that a quiet topic
// stays small and a busy one is sent in long runs.
const (
	minChunk = 256
	maxChunk = 64 << 10
)

// An eventLog holds consecutive events, encoded as readers receive them and
// each followed by a comma. Any run of them within a chunk is one slice, which
// never changes and may be used after the log has dropped it.
type eventLog struct {
	chunks []chunk
	head   uint64 // Seq of the newest event ever appended
	end    int64  // bytes ever appended
	size   int64  // memory held
}

type chunk struct {
	first  uint64 // Seq of its first event
	offset int64  // bytes appended before it
	text   []byte
	ends   []uint32 // where each event ends in text
}

func (c *chunk) size() int64 { return int64(cap(c.text) + 4*cap(c.ends) + 64) }

func (c *chunk) next() uint64 { return c.first + uint64(len(c.ends)) }

func (c *chunk) start(seq uint64) int {
	if seq == c.first {
		return 0
	}
	return int(c.ends[seq-c.first-1])
}

// first returns the oldest Seq held, or head+1 when there is none.
func (l *eventLog) first() uint64 {
	if len(l.chunks) == 0 {
		return l.head + 1
	}
	return l.chunks[0].first
}

// append adds the event after head and returns its encoding.
func (l *eventLog) append(event *ackproto.Event) []byte {
	c := l.chunkFor(event.Size() + 1)
	start, before := len(c.text), c.size()
	c.text = append(event.Append(c.text), ',')
	c.ends = append(c.ends, uint32(len(c.text)))
	l.head++
	l.end += int64(len(c.text) - start)
	l.size += c.size() - before
	return c.text[start:len(c.text):len(c.text)]
}

func (l *eventLog) chunkFor(size int) *chunk {
	capacity := minChunk
	if n := len(l.chunks); n > 0 {
		last := &l.chunks[n-1]
		if cap(last.text)-len(last.text) >= size {
			return last
		}
		capacity = min(2*cap(last.text), maxChunk)
	}
	events := max(1, capacity/size)
	c := chunk{first: l.head + 1, offset: l.end, text: slices.Grow([]byte(nil), events*size), ends: make([]uint32, 0, events)}
	l.size += c.size()
	l.chunks = append(l.chunks, c)
	return &l.chunks[len(l.chunks)-1]
}

// chunkOf returns the chunk of an event that the log holds.
func (l *eventLog) chunkOf(seq uint64) *chunk {
	last := len(l.chunks) - 1
	if seq >= l.chunks[last].first {
		return &l.chunks[last]
	}
	return &l.chunks[sort.Search(last, func(i int) bool { return seq < l.chunks[i].next() })]
}

// at returns one event, with its comma.
func (l *eventLog) at(seq uint64) []byte {
	c := l.chunkOf(seq)
	return c.text[c.start(seq):c.start(seq+1)]
}

// run returns the longest run from seq that lies in one chunk and within both
// bounds. It is empty when the first event alone exceeds maxBytes.
func (l *eventLog) run(seq uint64, maxEvents, maxBytes int) (text []byte, count int) {
	c := l.chunkOf(seq)
	start := c.start(seq)
	ends := c.ends[seq-c.first:]
	count = min(len(ends), maxEvents)
	if int(ends[count-1])-start > maxBytes {
		count = sort.Search(count, func(i int) bool { return int(ends[i])-start > maxBytes })
	}
	return c.text[start:c.start(seq+uint64(count))], count
}

// bytesAfter returns the size of the held events that are newer than seq.
func (l *eventLog) bytesAfter(seq uint64) int64 {
	seq = max(seq+1, l.first())
	if seq > l.head {
		return 0
	}
	c := l.chunkOf(seq)
	return l.end - c.offset - int64(c.start(seq))
}

// dropChunk frees the oldest chunk.
func (l *eventLog) dropChunk() {
	l.size -= l.chunks[0].size()
	l.chunks[0] = chunk{}
	if l.chunks = l.chunks[1:]; len(l.chunks) == 0 {
		l.chunks = nil
	}
}

package codec

import (
	"cmp"
	"slices"
)

// A Link is the start of every message in a chain. It describes the topic as it
// is after that message, so the last one is all that a writer needs.
type Link struct {
	Seq uint64 // the message's place in its stream; not part of the payload

	Flags   uint64
	Epoch   uint64
	Writer  uint64 // a node's id, and its count of attempts
	Index   uint64 // one more than that of the message before
	Prev    uint64 // Seq of the message before
	Start   uint64 // Seq of the record's first message, if this is a later one
	Segment uint64 // the last token of the subject; segments are removed whole

	Head         uint64 // the number of the newest event
	Bytes        uint64 // size of all events up to Head
	TS           int64  // of the newest event; it never falls
	PrevReceipts uint64 // Seq of the newest earlier record that has idempotency keys

	// Skips[i] is the Seq of the newest earlier message whose Index is a multiple
	// of SkipBase to the power of i+1, or 0.
	Skips [SkipLevels]uint64
}

// The shape of Link.Skips.
const (
	SkipBase   = 8
	SkipLevels = 8
)

// The bits of Link.Flags.
const (
	FlagMore     = 1 << iota // the record goes on in the next message
	FlagReceipts             // the record has idempotency keys
	FlagDurable              // the topic has been written under a durable rule
	FlagHistory              // the topic has been written under a policy other than latest
	FlagState                // the topic has been written while it kept keyed state
	FlagLost                 // the record stands for events that a repair did not find

	// LastingFlags stay set, so that no later rule deletes what an earlier one kept.
	LastingFlags = FlagDurable | FlagHistory | FlagState
)

// MaxLinkSize bounds an encoded link and the NATS headers beside it.
const MaxLinkSize = 1024

// Has reports whether a flag is set.
func (l Link) Has(flag uint64) bool { return l.Flags&flag != 0 }

// First returns the Seq of the record's first message.
func (l Link) First() uint64 { return cmp.Or(l.Start, l.Seq) }

// Whole reports whether the message is a record by itself.
func (l Link) Whole() bool { return l.Start == 0 && !l.Has(FlagMore) }

// LastReceipts returns the Seq of the newest record so far with idempotency keys.
func (l Link) LastReceipts() uint64 {
	if l.Has(FlagReceipts) {
		return l.First()
	}
	return l.PrevReceipts
}

// SkipsOfNext returns the Skips of the message after l.
func (l Link) SkipsOfNext() [SkipLevels]uint64 {
	skips := l.Skips
	for level, index := 0, l.Index; level < SkipLevels && index%SkipBase == 0; level, index = level+1, index/SkipBase {
		skips[level] = l.Seq
	}
	return skips
}

// Successor returns the link of a record that follows l and changes nothing.
func (l Link) Successor(writer uint64) Link {
	next := l
	next.Seq, next.Writer, next.Prev, next.Start, next.PrevReceipts = 0, writer, l.Seq, 0, l.LastReceipts()
	next.Flags &= LastingFlags
	return next
}

// A Part is one message of a chain, or all the messages of a record joined.
type Part struct {
	Link
	Body []byte
}

// Encode returns the message's payload.
func (p Part) Encode() []byte {
	data := appendNumbers(make([]byte, 0, 96+len(p.Body)),
		p.Flags, p.Epoch, p.Writer, p.Index, p.Prev, p.Start, p.Segment, p.Head, p.Bytes, uint64(p.TS), p.PrevReceipts)
	return append(appendNumbers(data, p.Skips[:]...), p.Body...)
}

// DecodePart reads the message at seq, which is 0 if it is not known. The Body is a slice of data.
func DecodePart(seq uint64, data []byte) (Part, error) {
	d := decoder{rest: data}
	l := Link{
		Seq: seq, Flags: d.number(), Epoch: d.number(), Writer: d.number(), Index: d.number(), Prev: d.number(),
		Start: d.number(), Segment: d.number(), Head: d.number(), Bytes: d.number(), TS: int64(d.number()), PrevReceipts: d.number(),
	}
	for i := range l.Skips {
		l.Skips[i] = d.number()
	}
	if seq != 0 && !l.plausible() {
		d.fail()
	}
	return Part{l, d.rest}, d.err
}

// plausible finds a link that was read from the wrong place. NATS's checksum
// leaves out the length of a message's headers, after which the payload starts.
func (l Link) plausible() bool {
	return l.Flags < FlagLost<<1 && 0 < l.Epoch && l.Epoch < 1<<40 && 0 < l.Index && l.Index <= l.Prev+1 &&
		l.Prev < l.Seq && max(l.Start, l.PrevReceipts, slices.Max(l.Skips[:])) <= l.Prev && l.Head <= l.Bytes
}

// An Assembler joins consecutive messages into records. A record whose writer
// never finished it is void, and so is one of which a message was not seen.
type Assembler struct {
	last uint64 // Seq of the newest message in body
	body []byte
}

// Add takes the next message.
func (a *Assembler) Add(p Part) (record Part, complete bool) {
	switch {
	case p.Whole():
		*a = Assembler{}
		return p, true
	case p.Start == 0:
		*a = Assembler{}
	case p.Prev != a.last:
		return Part{}, false
	}
	if a.last, a.body = p.Seq, append(a.body, p.Body...); p.Has(FlagMore) {
		return Part{}, false
	}
	p.Body = a.body
	*a = Assembler{}
	return p, true
}

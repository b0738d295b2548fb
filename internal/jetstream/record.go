package jetstream

import (
	"cmp"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// A link is the start of every message in a chain. It describes the topic as it
// is after that message, so the last one is all that a writer needs.
type link struct {
	seq uint64 // the message's place in its stream; not part of the payload

	flags   uint64
	epoch   uint64
	writer  uint64 // a node's id, and its count of attempts
	index   uint64 // one more than that of the message before
	prev    uint64 // seq of the message before
	start   uint64 // seq of the record's first message, if this is a later one
	segment uint64 // the last token of the subject; segments are removed whole

	head    uint64 // Seq of the newest event
	bytes   uint64 // size of all events up to head
	ts      int64  // TS of the newest event; it never falls
	keyedAt uint64 // seq of the newest earlier record that has idempotency keys

	// skips[i] is the seq of the newest earlier message whose index is a multiple
	// of skipBase to the power of i+1, or 0.
	skips [skipLevels]uint64
}

const (
	skipBase   = 8
	skipLevels = 8
)

// skipsOfNext returns the skips of the message after l.
func (l link) skipsOfNext() [skipLevels]uint64 {
	skips := l.skips
	for level, index := 0, l.index; level < skipLevels && index%skipBase == 0; level, index = level+1, index/skipBase {
		skips[level] = l.seq
	}
	return skips
}

const (
	flagMore     = 1 << iota // the record goes on in the next message
	flagReceipts             // the record has idempotency keys
	// These stay set, so that no later rule deletes what an earlier one kept.
	flagDurable // the topic has been written under a durable rule
	flagHistory // the topic has been written under a policy other than latest
	flagState   // the topic has been written while it kept keyed state
)

// maxLinkSize bounds an encoded link and the NATS headers beside it.
const maxLinkSize = 1024

func (l link) has(flag uint64) bool { return l.flags&flag != 0 }

// first returns the seq of the record's first message.
func (l link) first() uint64 { return cmp.Or(l.start, l.seq) }

// lastKeyed returns the seq of the newest record so far with idempotency keys.
func (l link) lastKeyed() uint64 {
	if l.has(flagReceipts) {
		return l.first()
	}
	return l.keyedAt
}

// successor returns the link of a record that follows l and changes nothing.
func (l link) successor(writer uint64) link {
	next := l
	next.seq, next.writer, next.prev, next.start, next.keyedAt = 0, writer, l.seq, 0, l.lastKeyed()
	next.flags &= flagDurable | flagHistory | flagState
	return next
}

func (l link) append(dst []byte) []byte {
	dst = appendNumbers(dst, l.flags, l.epoch, l.writer, l.index, l.prev, l.start, l.segment, l.head, l.bytes, uint64(l.ts), l.keyedAt)
	return appendNumbers(dst, l.skips[:]...)
}

// A part is one message of a chain, or all the messages of a record joined.
type part struct {
	link
	body []byte
}

func decodePart(m message) (part, error) {
	d := decoder{rest: m.data}
	l := link{
		seq: m.seq, flags: d.number(), epoch: d.number(), writer: d.number(), index: d.number(), prev: d.number(),
		start: d.number(), segment: d.number(), head: d.number(), bytes: d.number(), ts: int64(d.number()), keyedAt: d.number(),
	}
	for i := range l.skips {
		l.skips[i] = d.number()
	}
	return part{l, d.rest}, d.err
}

// An assembler joins consecutive messages into records. A record whose writer
// never finished it is void, and so is one whose start was not seen.
type assembler struct {
	start uint64
	body  []byte
}

func (a *assembler) add(p part) (record part, complete bool) {
	switch {
	case p.start == 0 && !p.has(flagMore):
		*a = assembler{}
		return p, true
	case p.start == 0:
		*a = assembler{start: p.seq}
	case p.start != a.start:
		return part{}, false
	}
	if a.body = append(a.body, p.body...); p.has(flagMore) {
		return part{}, false
	}
	p.body = a.body
	*a = assembler{}
	return p, true
}

// appendEntry adds a request to the body of a record.
func appendEntry(body []byte, entry hub.Entry) []byte {
	body = appendText(body, entry.Source)
	if id := entry.Idempotency; id == (hub.Idempotency{}) {
		body = appendNumbers(body, 0)
	} else {
		body = append(append(appendNumbers(body, 1), id.Key[:]...), id.Body[:]...)
	}
	body = appendNumbers(body, uint64(len(entry.Events)))
	for i := range entry.Events {
		body = appendEvent(body, &entry.Events[i])
	}
	return body
}

// A batch is a decoded record. Its events share the record's memory.
type batch struct {
	link
	events  []ackproto.Event
	entries []hub.Entry // slices of events
}

func decodeBatch(record part) (batch, error) {
	b, d := batch{link: record.link}, decoder{rest: record.body}
	if !d.more() {
		return b, nil
	}
	b.events = make([]ackproto.Event, d.count())
	if uint64(len(b.events)) > b.head {
		return batch{}, errDamaged
	}
	seq, rest := b.head-uint64(len(b.events)), b.events
	for len(rest) > 0 {
		entry := hub.Entry{Source: string(d.text())}
		if d.number() != 0 {
			entry.Idempotency = hub.Idempotency{Key: d.digest(), Body: d.digest()}
		}
		count := d.count()
		if count == 0 || count > len(rest) {
			return batch{}, errDamaged
		}
		entry.Events, rest = rest[:count], rest[count:]
		for i := range entry.Events {
			seq++
			entry.Events[i] = d.event(seq, b.ts)
		}
		b.entries = append(b.entries, entry)
	}
	if d.more() {
		d.fail()
	}
	return b, d.err
}

// sizeOf is what retention counts for events.
func sizeOf(events []ackproto.Event) (size uint64) {
	for i := range events {
		size += uint64(events[i].Size())
	}
	return size
}

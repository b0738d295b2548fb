// Package codec is the stored format: every payload that package jetstream
// writes, as docs/storage.md describes it. It knows nothing of NATS.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/spillway-gateway/spillway/ackproto"
)

// Version covers every subject and payload that a store holds.
const Version = "1"

// ErrMalformed means that a payload is not what any gateway writes.
var ErrMalformed = errors.New("a stored message is malformed")

// sendersMark starts a body in which each event has a sender. It is no valid
// number, so a gateway that knows no senders refuses the body and cannot misread it.
var sendersMark = bytes.Repeat([]byte{0xff}, binary.MaxVarintLen64)

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func appendText[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// appendEvent leaves out Seq and TS. Only a delete has no data.
func appendEvent(dst []byte, event *ackproto.Event, senders bool) []byte {
	if dst = appendText(appendText(dst, event.Key), event.Data); senders {
		return appendText(dst, event.From)
	}
	return dst
}

// A RawEvent is a stored event, as slices of its message.
type RawEvent struct{ key, data, from []byte }

// Event returns the event with its numbers. Its Data is still part of the message.
func (e *RawEvent) Event(seq uint64, ts int64) ackproto.Event {
	event := ackproto.Event{Seq: seq, TS: ts, Key: string(e.key), From: string(e.from), Data: e.data}
	if len(e.data) == 0 {
		event.Data, event.Delete = nil, true
	}
	return event
}

// Size is what the event adds to Link.Bytes.
func (e *RawEvent) Size() uint64 { return size(len(e.key), len(e.data), len(e.from)) }

// SizeOf is what events add to Link.Bytes.
func SizeOf(events ...ackproto.Event) (total uint64) {
	for i := range events {
		total += size(len(events[i].Key), len(events[i].Data), len(events[i].From))
	}
	return total
}

// size is about an event's length as JSON. Links hold sums of it, so it must not change.
func size(key, data, from int) uint64 {
	const envelope, keyMember, fromMember = 45, 9, 10
	return uint64(envelope + data + key + min(key, 1)*keyMember + from + min(from, 1)*fromMember)
}

// A decoder reads what the append functions wrote. After a fault it returns
// zero values, so err needs checking only at the end.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) fail() { d.rest, d.err = nil, ErrMalformed }

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// text returns a slice of the input.
func (d *decoder) text() []byte {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	text := d.rest[:n:n]
	d.rest = d.rest[n:]
	return text
}

func (d *decoder) digest() (digest [16]byte) {
	if len(d.rest) < len(digest) {
		d.fail()
	}
	d.rest = d.rest[copy(digest[:], d.rest):]
	return digest
}

// senders takes the mark off the start of a body, if it is there.
func (d *decoder) senders() (marked bool) {
	d.rest, marked = bytes.CutPrefix(d.rest, sendersMark)
	return marked
}

func (d *decoder) event(senders bool) RawEvent {
	event := RawEvent{key: d.text(), data: d.text()}
	if senders {
		event.from = d.text()
	}
	return event
}

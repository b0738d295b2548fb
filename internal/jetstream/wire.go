package jetstream

import (
	"encoding/binary"
	"errors"

	"github.com/spillway-gateway/spillway/ackproto"
)

// formatVersion covers every subject and payload that this package stores.
const formatVersion = "1"

var errDamaged = errors.New("a stored record is damaged")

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
func appendEvent(dst []byte, event *ackproto.Event) []byte {
	return appendText(appendText(dst, event.Key), event.Data)
}

// A decoder reads what the append functions wrote. After a fault it returns
// zero values, so err needs checking only at the end.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) fail() { d.rest, d.err = nil, errDamaged }

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// count reads how many items follow, each of which takes at least a byte.
func (d *decoder) count() int {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

// text returns a slice of the input.
func (d *decoder) text() []byte {
	n := d.count()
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

func (d *decoder) event(seq uint64, ts int64) ackproto.Event {
	event := ackproto.Event{Seq: seq, TS: ts, Key: string(d.text()), Data: d.text()}
	if len(event.Data) == 0 {
		event.Data, event.Delete = nil, true
	}
	return event
}

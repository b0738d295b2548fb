package keyed

import (
	"bytes"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/record"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// An Entry is an event as readers receive it, with its comma. Text never changes.
type Entry struct {
	Text     []byte
	Seq      uint64
	dataSize int
}

// Data returns the event's data, which is nil for a delete.
func (e *Entry) Data() []byte {
	if e.dataSize == 0 {
		return nil
	}
	end := len(e.Text) - len("},")
	return e.Text[end-e.dataSize : end : end]
}

// Event decodes the entry of a key. Its Data is shared and read-only.
func (e *Entry) Event(key string) ackproto.Event {
	event := ackproto.Event{Seq: e.Seq, TS: wirefmt.EncodedTS(e.Text), Key: key, Data: e.Data(), Delete: e.dataSize == 0}
	if bytes.Contains(e.Text[:len(e.Text)-e.dataSize], []byte(`,"from":"`)) {
		event.From = string(record.Value(e.Text).Get("from").Text())
	}
	return event
}

// Left returns the delete that tells a reader that this entry is outside its view.
func (e *Entry) Left(key string) Entry {
	left := ackproto.Event{Seq: e.Seq, TS: wirefmt.EncodedTS(e.Text), Key: key, Delete: true, Left: true}
	return Entry{Text: append(left.Append(make([]byte, 0, 80+len(key))), ','), Seq: e.Seq}
}

// A stamp is an event's Seq with a last bit that marks a delete. A free slot's is 0.
type stamp uint64

func stampOf(event *ackproto.Event) stamp {
	if event.Delete {
		return stamp(event.Seq<<1 | 1)
	}
	return stamp(event.Seq << 1)
}

func (s stamp) seq() uint64   { return uint64(s >> 1) }
func (s stamp) deleted() bool { return s&1 == 1 }
func (s stamp) valued() bool  { return s != 0 && !s.deleted() }

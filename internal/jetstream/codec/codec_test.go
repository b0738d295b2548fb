package codec

import (
	"encoding/binary"
	"encoding/hex"
	"reflect"
	"slices"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func same(t *testing.T, what string, got, wanted any) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s: got %+v, want %+v", what, got, wanted)
	}
}

// golden checks a value against stored bytes in both directions. The bytes are
// what users have on disk, so they must never change.
func golden[T any](t *testing.T, stored string, value T, encode func(T) []byte, decode func([]byte) (T, error)) {
	t.Helper()
	same(t, "encoded", hex.EncodeToString(encode(value)), stored)
	data, _ := hex.DecodeString(stored)
	decoded, err := decode(data)
	same(t, "error", err, nil)
	same(t, "decoded", decoded, value)
}

var id = hub.Idempotency{Key: [16]byte{0xaa}, Body: [16]byte{0xbb}}

const digests = "aa000000000000000000000000000000" + "bb000000000000000000000000000000"

func requests(from string) []hub.Entry {
	return []hub.Entry{
		{Idempotency: id, Events: []ackproto.Event{{Seq: 1, Data: []byte("1"), From: from}, {Seq: 2, Key: "k", Data: []byte("2"), From: from}}},
		{Source: "feed", Events: []ackproto.Event{{Seq: 3, Key: "k", Delete: true}}},
	}
}

func decodeRequests(body []byte) ([]hub.Entry, error) {
	b, err := DecodeBatch(Part{Link{Head: 3}, body})
	return b.Entries, err
}

func snapshot(from string) Snapshot {
	return Snapshot{1, 2, []hub.Keyed{{Event: ackproto.Event{Seq: 3, TS: 4, Key: "k", Data: []byte("2"), From: from}, Source: "feed"}}}
}

func TestFormat1Bytes(t *testing.T) {
	link := Link{
		Flags: FlagReceipts | FlagDurable | FlagHistory | FlagState, Epoch: 1 << 39, Writer: 3, Index: 4, Prev: 5, Start: 6, Segment: 7,
		Head: 300, Bytes: 9, TS: 1798879572552, PrevReceipts: 11, Skips: [SkipLevels]uint64{12, 13, 14, 15, 16, 17, 18, 19},
	}
	golden(t, "1e8080808080100304050607ac0209c8e4cfacad340b0c0d0e0f1011121363", Part{link, []byte("c")}, Part.Encode,
		func(data []byte) (Part, error) { return DecodePart(0, data) })
	golden(t, "030001"+digests+"02000131016b013204666565640001016b00", requests(""), EncodeRecord, decodeRequests)
	golden(t, "010203040466656564016b0132", snapshot(""), Snapshot.Encode, DecodeSnapshot)
	golden(t, "0102"+digests+"030405", ReceiptFile{1, 2, []Receipt{{id, 3, 4, 5}}}, ReceiptFile.Encode, DecodeReceiptFile)
	same(t, "size", SizeOf(requests("")[0].Events...), uint64(102))
	same(t, "a consumer's token", Token("ada", "books"), "46e730c9ed9ed7f5923ec7b7ae5db572")
	same(t, "flags", []int{FlagMore, FlagReceipts, FlagDurable, FlagHistory, FlagState, FlagLost}, []int{1, 2, 4, 8, 16, 32})
}

func TestSendersBytes(t *testing.T) {
	const mark, ada = "ffffffffffffffffffff", "03616461"
	golden(t, mark+"030001"+digests+"02000131"+ada+"016b0132"+ada+"04666565640001016b0000", requests("ada"), EncodeRecord, decodeRequests)
	golden(t, mark+"010203040466656564016b0132"+ada, snapshot("ada"), Snapshot.Encode, DecodeSnapshot)
	for _, body := range [][]byte{EncodeRecord(requests("ada")), snapshot("ada").Encode()} {
		if _, size := binary.Uvarint(body); size > 0 {
			t.Error("a gateway that knows no senders would read on")
		}
	}
}

func TestARecordWithAMissingMessageIsVoid(t *testing.T) {
	var parts Assembler
	parts.Add(Part{Link{Seq: 1, Flags: FlagMore}, []byte("a")})
	_, complete := parts.Add(Part{Link{Seq: 3, Prev: 2, Start: 1}, []byte("c")})
	same(t, "complete", complete, false)
}

// However a body is split, a cursor must find the events that DecodeBatch does.
func FuzzDecoders(f *testing.F) {
	f.Add(EncodeRecord(requests("")), uint8(1))
	f.Add(EncodeRecord(requests("ada")), uint8(7))
	f.Add(snapshot("ada").Encode(), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, split uint8) {
		_, _ = DecodePart(1, data)
		_, _ = DecodeReceiptFile(data)
		_, _ = DecodeSnapshot(data)
		_, _, _ = DecodeKept(data)
		b, err := DecodeBatch(Part{Link{Head: 1000}, data})
		if err != nil {
			return
		}
		c, body, _ := Begin(data)
		same(t, "size", c.SizeLeft(body), SizeOf(b.Events...))
		events, pending := []ackproto.Event{}, []byte(nil)
		for piece := range slices.Chunk(body, int(split)+1) {
			pending = slices.Concat(pending, piece)
			for event, rest, ok := c.Next(pending); ok; event, rest, ok = c.Next(pending) {
				events, pending = append(events, event.Event(b.Head-c.Left, 0)), rest
			}
		}
		same(t, "events", events, b.Events)
	})
}

package hub

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// ErrIdempotencyConflict answers a known idempotency key with other events.
var ErrIdempotencyConflict = ackproto.Errorf(ackproto.IdempotencyConflict,
	"this idempotency key was used with other events: send the same events again, or use a new key")

// identify digests a request. Stores keep the result, so it must never change.
func identify(req Request) Idempotency {
	field := func(dst []byte, text string) []byte {
		return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
	}
	scratch := field(field(make([]byte, 0, 128), req.Caller), req.IdempotencyKey)
	key := sha256.Sum256(scratch)
	body := sha256.New()
	for _, event := range req.Events {
		// Only a delete has no data, so the length tells the two apart.
		scratch = binary.AppendUvarint(field(scratch[:0], event.Key), uint64(len(event.Data)))
		body.Write(scratch)
		body.Write(event.Data)
	}
	return Idempotency{Key: [16]byte(key[:]), Body: [16]byte(body.Sum(scratch[:0]))}
}

// receipts remembers the requests to a topic in memory by their idempotency
// keys. Busy topics hold millions, so it keeps the digests short.
type receipts struct {
	given     []givenReceipt      // oldest first
	forgotten uint32              // how many came before those
	places    map[shortKey]uint32 // counted from the first one ever
}

type shortKey [12]byte

type givenReceipt struct {
	key    shortKey
	events uint32
	body   [8]byte
	first  uint64
	at     time.Duration
}

// receiptSize is a givenReceipt and its place, with the room that both have to grow.
const receiptSize = 72

func (r *receipts) size() int64 { return int64(len(r.given)) * receiptSize }

func (r *receipts) add(id Idempotency, receipt ackproto.Receipt, now time.Duration) {
	if r.places == nil {
		r.places = make(map[shortKey]uint32)
	}
	key := shortKey(id.Key[:])
	r.places[key] = r.forgotten + uint32(len(r.given))
	r.given = append(r.given, givenReceipt{key, uint32(receipt.Last - receipt.First + 1), [8]byte(id.Body[:]), receipt.First, now})
}

// find returns the answer to a repeat, without its epoch.
func (r *receipts) find(id Idempotency) (outcome Outcome, found bool) {
	place, found := r.places[shortKey(id.Key[:])]
	if !found {
		return Outcome{}, false
	}
	given := &r.given[place-r.forgotten]
	if given.body != [8]byte(id.Body[:]) {
		return Outcome{Err: ErrIdempotencyConflict}, true
	}
	return Outcome{Receipt: ackproto.Receipt{First: given.first, Last: given.first + uint64(given.events) - 1, Duplicate: true}}, true
}

// forgetUntil drops the receipts given up to a time, and returns when the oldest that is left was.
func (r *receipts) forgetUntil(until time.Duration) (oldest time.Duration, left bool) {
	for ; len(r.given) > 0; r.given, r.forgotten = r.given[1:], r.forgotten+1 {
		if r.given[0].at > until {
			return r.given[0].at, true
		}
		delete(r.places, r.given[0].key)
	}
	return 0, false
}

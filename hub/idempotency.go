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

// receipts remembers a topic's requests by idempotency key.
type receipts struct {
	pending map[[16]byte]*request
	given   map[[16]byte]givenReceipt // unused where a Store remembers them
	order   [][16]byte                // the keys of given, oldest first
}

type givenReceipt struct {
	body    [16]byte
	receipt ackproto.Receipt
	expires time.Duration
}

const receiptSize = 128

func (r *receipts) empty() bool { return len(r.order) == 0 }
func (r *receipts) size() int64 { return int64(len(r.order)) * receiptSize }

func (r *receipts) recall(id Idempotency, now time.Duration) (outcome Outcome, found bool) {
	if id == (Idempotency{}) {
		return Outcome{}, false
	}
	r.expire(now)
	given, found := r.given[id.Key]
	if found && given.body != id.Body {
		return Outcome{Err: ErrIdempotencyConflict}, true
	}
	given.receipt.Duplicate = true
	return Outcome{Receipt: given.receipt}, found
}

func (r *receipts) remember(id Idempotency, receipt ackproto.Receipt, expires time.Duration) {
	if id == (Idempotency{}) {
		return
	}
	if r.given == nil {
		r.given = make(map[[16]byte]givenReceipt)
	}
	r.given[id.Key] = givenReceipt{id.Body, receipt, expires}
	r.order = append(r.order, id.Key)
}

// expire forgets what is due, and returns when it next has work.
func (r *receipts) expire(now time.Duration) (next time.Duration) {
	for ; len(r.order) > 0; r.order = r.order[1:] {
		if expires := r.given[r.order[0]].expires; expires > now {
			return max(expires, now+time.Second)
		}
		delete(r.given, r.order[0])
	}
	r.given, r.order = nil, nil
	return never
}

func (r *receipts) begin(req *request) {
	if req.idempotency == (Idempotency{}) {
		return
	}
	if r.pending == nil {
		r.pending = make(map[[16]byte]*request)
	}
	r.pending[req.idempotency.Key] = req
}

func (r *receipts) end(req *request) { delete(r.pending, req.idempotency.Key) }

// followLocked gives a concurrent duplicate the outcome of the first request.
func (t *topic) followLocked(first, duplicate *request, later func(*request)) (outcome Outcome, answered bool) {
	if first.idempotency != duplicate.idempotency {
		return Outcome{Err: ErrIdempotencyConflict}, true
	}
	if t.heldCount >= t.hub.limits.HeldPublishers {
		return Outcome{Err: ackproto.Errorf(ackproto.Unavailable, "a request with this idempotency key is under way: try again shortly")}, true
	}
	waiting := &request{topic: t, session: duplicate.session}
	later(waiting)
	first.followers = append(first.followers, waiting)
	t.heldCount++
	return Outcome{}, false
}

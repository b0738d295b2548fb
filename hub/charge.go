package hub

import (
	"cmp"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/keyed"
)

// A charge is one topic's part of the budget.
type charge struct {
	history  int64
	pinned   int64
	promised int64 // the part of pinned that is in the log
	ceiling  int64 // how far updates may take a topic whose share is full
	usedAt   int64 // budget.written when the topic was last used
}

// promisedStep spares the budget an update for each event that a Wait reader is sent.
const promisedStep = 4 << 10

// update must follow each change in what the topic holds.
func (c *charge) update(t *topic) {
	var history, pinned int64
	if c.promised = 0; !t.forgotten {
		_, pinned = t.gate.waiting()
		c.promised = t.history.promised() / promisedStep * promisedStep
		history, pinned = t.history.log.Size()-c.promised, pinned+c.promised+t.sequencer.size()
		if t.state != nil {
			pinned += t.state.keys.Size()
		}
	}
	if history != c.history || pinned != c.pinned {
		t.hub.budget.add(t.account, history-c.history, pinned-c.pinned)
		c.history, c.pinned = history, pinned
	}
}

// check refuses a request that would pin more than the topic's share. It drops
// nothing, so a request that is refused costs nobody else anything.
func (c *charge) check(t *topic, r *request) error {
	b := &t.hub.budget
	if r.size > b.limit {
		return ackproto.Errorf(ackproto.OverLimit, "the request has %d bytes, and the gateway may retain %d: split it, or raise limits.retained_bytes", r.size, b.limit)
	}
	var receipt, promised, state int64
	if r.idempotency != (Idempotency{}) && !t.sequencer.keepsLog() {
		receipt = receiptSize
	}
	if t.rule.policy.promises() && !t.sequencer.keepsLog() && t.readers.count > 0 {
		promised = r.size
	}
	if t.state != nil {
		state = r.size + int64(len(r.events))*keyed.SlotOverhead
	}
	if pins := receipt + promised + state; pins == 0 || b.allows(t, pins) {
		c.ceiling = 0
		return nil
	}
	// That estimate took every key as new and every promise as still open. Now be exact.
	newKeys := 0
	if t.state != nil {
		newKeys, state = t.state.keys.Growth(r.events)
	}
	t.readers.recountNeeded()
	c.update(t)
	// Values change in size, so a full topic must have a little room to take updates.
	c.ceiling = cmp.Or(c.ceiling, c.pinned+c.pinned/8)
	pins, onlyUpdates := receipt+promised+state, receipt+promised == 0 && newKeys <= 0
	if pins <= 0 || b.allows(t, pins) || onlyUpdates && c.pinned+pins <= c.ceiling {
		return nil
	}
	return ackproto.Errorf(ackproto.OverLimit, "the keyed state, idempotency keys and unacked events of the topic %q fill its share of the %d bytes "+
		"that the gateway may retain: delete keys, let readers catch up, or raise limits.retained_bytes", t.name, b.limit)
}

// mayHold reports whether a request may wait behind others of the given size.
func (c *charge) mayHold(t *topic, waiting, size int64) bool {
	b := &t.hub.budget
	return waiting+size <= b.limit/64 || waiting+size <= b.limit/4 && b.allows(t, size)
}

package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

// A chain is a run of messages each of which names the one before. Its subjects
// are a prefix and the number of a segment.
type chain struct {
	stream  stream
	prefix  string // ends in a dot
	tryTail bool   // set by nearEnd
}

// retryPause is the wait before a failed request is made again.
const retryPause = 100 * time.Millisecond

// errHole means that messages have been removed, or that a leader is stale.
var errHole = errors.New("part of the topic's log is missing")

func (c chain) filter() string { return c.prefix + "*" }

func (c chain) subject(segment uint64) string { return c.prefix + strconv.FormatUint(segment, 10) }

// last returns the chain's last message, or the zero part if it has none.
func (c chain) last(ctx context.Context) (part, time.Time, error) {
	m, err := c.stream.last(ctx, c.filter())
	if err != nil || m.seq == 0 {
		return part{}, time.Time{}, err
	}
	p, err := decodePart(m)
	return p, m.stored, err
}

// next returns the first message from seq on. There must be one.
func (c chain) next(ctx context.Context, seq uint64) (part, error) {
	m, err := c.stream.next(ctx, c.filter(), seq)
	if err != nil {
		return part{}, err
	}
	if m.seq == 0 {
		return part{}, errHole
	}
	return decodePart(m)
}

// walk visits the messages from seq on and up to through, which must exist. The
// first may lie after a hole; a later hole is errHole.
func (c chain) walk(ctx context.Context, seq, through uint64, batchBytes int, visit func(part) error) error {
	if seq > through {
		return nil
	}
	if parts := c.tail(ctx, through, seq, func(link) bool { return true }); parts != nil {
		for _, p := range parts {
			if err := visit(p); errors.Is(err, errStop) {
				break
			} else if err != nil {
				return err
			}
		}
		return nil
	}
	var previous uint64
	var finished bool
	following := func(m message) []message { return c.following(ctx, m, batchBytes) }
	err := c.stream.scan(ctx, c.filter(), seq, following, func(m message) error {
		p, err := decodePart(m)
		if err != nil {
			return err
		}
		if previous != 0 && p.prev != previous || p.seq > through {
			return errHole
		}
		if previous, err = p.seq, visit(p); err == nil && p.seq == through {
			err = errStop
		}
		finished = errors.Is(err, errStop)
		return err
	})
	if err == nil && !finished {
		return errHole
	}
	return err
}

// smallMessage is the size below which NATS's headers cost more than the payload.
const smallMessage = 16 << 10

// following returns some of the messages after m in its segment. Small ones come
// without headers, and each learns its seq from the one after it.
func (c chain) following(ctx context.Context, m message, maxBytes int) (messages []message) {
	last, err := decodePart(m)
	if err != nil || len(m.data) >= smallMessage {
		return c.stream.batch(ctx, m.subject, m.seq+1, maxBytes)
	}
	c.stream.fetch(ctx, getRequest{Seq: m.seq + 1, NextFor: m.subject, MaxBytes: maxBytes, NoHeaders: true}, func(reply *nats.Msg) bool {
		next := message{subject: m.subject, data: reply.Data}
		p, err := decodePart(next)
		if err != nil || p.epoch != last.epoch || p.index != last.index+1 {
			return false
		}
		if n := len(messages); n > 0 {
			messages[n-1].seq = p.prev
		}
		messages, last = append(messages, next), p
		return true
	})
	return messages[:max(len(messages)-1, 0)]
}

// records is walk for whole records.
func (c chain) records(ctx context.Context, seq, through uint64, batchBytes int, visit func(part) error) error {
	var parts assembler
	return c.walk(ctx, seq, through, batchBytes, func(p part) error {
		if record, complete := parts.add(p); complete {
			return visit(record)
		}
		return nil
	})
}

// seek returns the oldest message for which wanted holds. It must hold for
// last, and for every message after one for which it holds.
func (c chain) seek(ctx context.Context, last link, wanted func(link) bool) (link, error) {
	if parts := c.tail(ctx, last.seq, 1, wanted); parts != nil {
		return parts[0].link, nil
	}
	// The oldest message is tried first, since replays tend to start there.
	for low, high, probe := uint64(1), last.prev, uint64(1); low <= high; probe = low + (high-low)/2 {
		p, err := c.next(ctx, probe)
		switch {
		case err != nil:
			return link{}, err
		case p.seq >= last.seq:
			high = probe - 1
		case wanted(p.link):
			last, high = p.link, min(p.prev, probe-1)
		default:
			low = p.seq + 1
		}
	}
	return last, nil
}

// write stores a record after base, in as many messages as it takes, and passes
// each to stored. Only the last message changes the topic, so the record counts
// whole or not at all. After errMoved or errFull it will never count.
func (c chain) write(ctx context.Context, base link, record part, stored func(part)) error {
	size := int(c.stream.conn.MaxPayload()) - maxLinkSize
	before, start := base, uint64(0)
	for rest, more := record.body, true; more; {
		p := part{record.link, rest}
		if more = len(rest) > size; more {
			p = part{base.successor(record.writer), rest[:size]}
			p.flags |= flagMore
			p.epoch, p.segment, rest = record.epoch, record.segment, rest[size:]
		}
		p.index, p.prev, p.start = before.index+1, before.seq, start
		var err error
		if p.seq, err = c.put(ctx, p); err != nil {
			return err
		}
		stored(p)
		before, start = p.link, p.first()
	}
	return nil
}

// put stores one message, and resends it until the outcome is known or ctx ends.
func (c chain) put(ctx context.Context, p part) (seq uint64, err error) {
	data := append(p.append(make([]byte, 0, 96+len(p.body))), p.body...)
	for inDoubt := false; ; inDoubt = true {
		seq, err = c.stream.putAfter(ctx, c.subject(p.segment), data, c.filter(), p.prev)
		switch {
		case err == nil:
			return seq, nil
		case !inDoubt && errors.Is(err, errMoved):
			return 0, err
		case !inDoubt && refusedForSpace(err):
			return 0, errFull
		case errors.Is(err, errMoved):
			// What came first may be an earlier attempt at this very message.
			if winner, err := c.next(ctx, p.prev+1); err == nil && winner.prev == p.prev {
				if winner.writer == p.writer {
					return winner.seq, nil
				}
				return 0, errMoved
			}
		}
		if pause(ctx, retryPause) != nil {
			return 0, fmt.Errorf("NATS did not confirm the write: %v", err) //nolint:errorlint // must not pass for errMoved
		}
	}
}

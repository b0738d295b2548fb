package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// A chain is a run of messages each of which names the one before. Its subjects
// are a prefix and the number of a segment.
type chain struct {
	stream    stream
	prefix    string // ends in a dot
	landmarks *landmarks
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

// next returns the first message from seq on. There must be one. It is cheap only
// if that lies near seq or is the oldest.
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

// purge removes the messages before seq from the segments below the given one.
func (c chain) purge(ctx context.Context, below, seq uint64) error {
	oldest, err := c.next(ctx, 1)
	if errors.Is(err, errHole) {
		return nil
	} else if err != nil {
		return err
	}
	return c.purgeFrom(ctx, oldest.segment, below, seq)
}

// purgeFrom is purge for a caller that knows the oldest segment. It goes a
// segment at a time, so that NATS never pauses for long.
func (c chain) purgeFrom(ctx context.Context, oldest, below, seq uint64) (err error) {
	for segment := oldest; segment < below && err == nil; segment++ {
		err = c.stream.purge(ctx, c.subject(segment), seq)
	}
	return err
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
		p.index, p.prev, p.start, p.skips = before.index+1, before.seq, start, before.skipsOfNext()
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

package jetstream

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
)

// Asked for a subject's next message, NATS reads every block on the way and
// stores nothing meanwhile. For a quiet topic that is all the others' data. So a
// chain is navigated by exact sequence, along the pointers in its links, and no
// request costs more than a block or two.

const (
	// denseGap is how close a chain's messages must lie for it to pay to fetch
	// the stream in bulk and drop what belongs to others.
	denseGap = 8
	// maxRun is how many messages of a sparse chain are fetched at a time.
	maxRun = 512
	// smallMessage is the size below which NATS's headers cost more than the payload.
	smallMessage = 16 << 10
	maxLandmarks = 128
)

// exactly returns the chain's message at seq, or the zero part.
func (c chain) exactly(ctx context.Context, seq uint64) (part, error) {
	m, err := c.stream.get(ctx, getRequest{Seq: seq})
	if err != nil || !strings.HasPrefix(m.subject, c.prefix) {
		return part{}, err
	}
	return decodePart(m)
}

// at follows a pointer. If that message has been removed, it returns the next.
func (c chain) at(ctx context.Context, seq uint64) (part, error) {
	if p, err := c.exactly(ctx, seq); err != nil || p.seq != 0 {
		return p, err
	}
	return c.next(ctx, seq)
}

// seek returns the oldest message for which wanted holds. It must hold for
// last, and for every message after one for which it holds.
func (c chain) seek(ctx context.Context, last link, wanted func(link) bool) (link, error) {
	return descend(last, 0, wanted, func(seq uint64) (link, error) {
		p, err := c.at(ctx, seq)
		return p.link, err
	})
}

// descend is seek among the messages after floor.
func descend(last link, floor uint64, wanted func(link) bool, follow func(seq uint64) (link, error)) (link, error) {
	for level := skipLevels; level >= 0; {
		seq := last.prev
		if level > 0 {
			seq = last.skips[level-1]
		}
		if seq <= floor {
			level--
			continue
		}
		earlier, err := follow(seq)
		if err != nil {
			return link{}, err
		}
		if earlier.seq < last.seq && wanted(earlier) {
			last = earlier
		} else {
			floor = seq
		}
	}
	return last, nil
}

// landmarks are links that a walk has passed on its way back from the end. The
// next page's walk takes the same way.
type landmarks struct {
	mu    sync.Mutex
	links map[uint64]link
}

// seekAfter is seek among the messages after floor, for a caller that goes on to
// fetch the result, which may have been removed.
func (c chain) seekAfter(ctx context.Context, last link, floor uint64, wanted func(link) bool) (link, error) {
	known := c.landmarks
	return descend(last, floor, wanted, func(seq uint64) (link, error) {
		known.mu.Lock()
		found, ok := known.links[seq]
		known.mu.Unlock()
		if ok {
			return found, nil
		}
		p, err := c.at(ctx, seq)
		known.mu.Lock()
		defer known.mu.Unlock()
		if known.links == nil || len(known.links) == maxLandmarks {
			known.links = map[uint64]link{}
		}
		if p.seq == seq && err == nil && last.index-p.index > 1 {
			known.links[seq] = p.link
		}
		return p.link, err
	})
}

// walk visits the messages from seq on and up to last, fetching about batchBytes
// at a time. The first may lie after a hole; a later hole is errHole.
func (c chain) walk(ctx context.Context, seq uint64, last link, batchBytes int, visit func(part) error) error {
	if seq > last.seq {
		return nil
	}
	p, err := c.firstFrom(ctx, seq, last)
	for previous, fetched := p.prev, []part{p}; err == nil; fetched, err = c.following(ctx, p, last, batchBytes) {
		for _, p = range fetched {
			if p.prev != previous || p.seq > last.seq {
				return errHole
			}
			if err := visit(p); err != nil && !errors.Is(err, errStop) {
				return err
			} else if err != nil || p.seq == last.seq {
				return nil
			}
			previous = p.seq
		}
	}
	return err
}

// records is walk for whole records.
func (c chain) records(ctx context.Context, seq uint64, last link, batchBytes int, visit func(part) error) error {
	var parts assembler
	return c.walk(ctx, seq, last, batchBytes, func(p part) error {
		if record, complete := parts.add(p); complete {
			return visit(record)
		}
		return nil
	})
}

func (c chain) firstFrom(ctx context.Context, seq uint64, last link) (part, error) {
	if p, err := c.exactly(ctx, seq); err != nil || p.seq != 0 {
		return p, err
	}
	first, err := c.seekAfter(ctx, last, seq-1, func(link) bool { return true })
	if err != nil {
		return part{}, err
	}
	return c.at(ctx, first.seq)
}

// following returns at least one of the messages after p, which lies before last.
func (c chain) following(ctx context.Context, p part, last link, maxBytes int) (parts []part, err error) {
	if p.seq-p.prev <= denseGap {
		if parts = c.inBulk(ctx, p, maxBytes); len(parts) > 0 {
			return parts, nil
		}
	}
	end, err := c.seekAfter(ctx, last, p.seq, func(k link) bool {
		return k.index >= p.index+maxRun || k.bytes >= p.bytes+uint64(maxBytes)
	})
	for seq := end.seq; err == nil && seq > p.seq; {
		var earlier part
		if earlier, err = c.at(ctx, seq); err == nil && earlier.seq != seq {
			err = errHole
		}
		parts, seq = append(parts, earlier), earlier.prev
	}
	slices.Reverse(parts)
	return parts, err
}

// inBulk returns the chain's messages in a stretch of the stream after last.
// Small ones come without headers, and each learns its seq from the one after it.
func (c chain) inBulk(ctx context.Context, last part, maxBytes int) (parts []part) {
	request := getRequest{Seq: last.seq + 1, MaxBytes: maxBytes, NoHeaders: len(last.body) < smallMessage}
	c.stream.fetch(ctx, request, func(reply *nats.Msg) bool {
		m, err := message{data: reply.Data}, error(nil)
		if !request.NoHeaders {
			m, err = copyOf(reply)
		}
		p, damage := decodePart(m)
		if err != nil || damage != nil || p.epoch != last.epoch || p.index != last.index+1 {
			return true
		}
		if n := len(parts); n > 0 && request.NoHeaders {
			parts[n-1].seq = p.prev
		}
		parts, last = append(parts, p), p
		return true
	})
	if request.NoHeaders && len(parts) > 0 {
		return parts[:len(parts)-1]
	}
	return parts
}

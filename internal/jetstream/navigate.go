package jetstream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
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
)

// exactly returns the chain's message at seq, or the zero part.
func (c chain) exactly(ctx context.Context, seq uint64) (codec.Part, error) {
	m, err := c.stream.get(ctx, getRequest{Seq: seq})
	if err != nil || !strings.HasPrefix(m.subject, c.prefix) {
		return codec.Part{}, err
	}
	return codec.DecodePart(m.seq, m.data)
}

// at follows a pointer. If that message has been removed, it returns the oldest.
func (c chain) at(ctx context.Context, seq uint64) (codec.Part, error) {
	return confirmed(ctx, func(ctx context.Context) (codec.Part, error) {
		if p, err := c.exactly(ctx, seq); err != nil || p.Seq != 0 {
			return p, err
		}
		oldest, last, err := c.ends(ctx)
		switch {
		case err != nil || last.Seq < seq:
			return codec.Part{}, cmp.Or(err, errHole)
		case oldest.Seq < seq:
			return codec.Part{}, damagef("message %d of the stream %s is missing or cannot be read", seq, c.stream.name)
		}
		return oldest, nil
	})
}

// seek returns the oldest message for which wanted holds. It must hold for last,
// and for every message after one for which it holds. The result may have been
// removed by now.
func (c chain) seek(ctx context.Context, last codec.Link, wanted func(codec.Link) bool) (codec.Link, error) {
	return c.seekAfter(ctx, last, 0, wanted)
}

// descend searches the messages after floor. Its steps back from last grow and
// then shrink, so the cost depends on the distance and not on the chain's length.
func descend(last codec.Link, floor uint64, wanted func(codec.Link) bool, follow func(seq uint64) (codec.Link, error)) (codec.Link, error) {
	for level, growing := 0, true; level >= 0; {
		seq := last.Prev
		if level > 0 {
			seq = last.Skips[level-1]
		}
		if seq > floor {
			earlier, err := follow(seq)
			if err != nil {
				return codec.Link{}, err
			}
			if earlier.Seq < last.Seq && earlier.Epoch == last.Epoch && wanted(earlier) {
				if last = earlier; growing {
					level = min(level+1, codec.SkipLevels)
				}
				continue
			}
			floor = seq
		}
		level, growing = level-1, false
	}
	return last, nil
}

// A linkCache remembers where pointers have led. NATS gives a link only with its
// whole message, and the searches of a crowd take the same ways.
type linkCache struct {
	mu           sync.Mutex
	newer, older map[uint64]codec.Link
}

const linksPerGeneration = 8192

func (c *linkCache) get(seq uint64) (k codec.Link, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k, found = c.newer[seq]; !found {
		k, found = c.older[seq]
	}
	return k, found
}

func (c *linkCache) put(seq uint64, k codec.Link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newer == nil || len(c.newer) == linksPerGeneration {
		c.newer, c.older = map[uint64]codec.Link{}, c.newer
	}
	c.newer[seq] = k
}

// seekAfter is seek among the messages after floor.
func (c chain) seekAfter(ctx context.Context, last codec.Link, floor uint64, wanted func(codec.Link) bool) (codec.Link, error) {
	return descend(last, floor, wanted, func(seq uint64) (codec.Link, error) {
		if known, found := c.stream.links.get(seq); found {
			return known, nil
		}
		p, err := c.at(ctx, seq)
		if err == nil {
			c.stream.links.put(seq, p.Link)
		}
		return p.Link, err
	})
}

// walk visits the messages from seq on and up to last, fetching about batchBytes
// at a time. The first may lie after removed ones; later removals are errHole.
func (c chain) walk(ctx context.Context, seq uint64, last codec.Link, batchBytes int, visit func(codec.Part) error) error {
	if seq > last.Seq {
		return nil
	}
	p, err := c.firstFrom(ctx, seq, last)
	for previous, fetched := p.Prev, []codec.Part{p}; err == nil; fetched, err = c.following(ctx, p, last, batchBytes) {
		for _, p = range fetched {
			if p.Prev != previous || p.Seq > last.Seq {
				return errHole
			}
			if !p.Whole() {
				c.stream.links.put(p.Seq, p.Link) // a search steps over these one by one
			}
			if err := visit(p); err != nil && !errors.Is(err, errStop) {
				return err
			} else if err != nil || p.Seq == last.Seq {
				return nil
			}
			previous = p.Seq
		}
	}
	return err
}

// records is walk for whole records.
func (c chain) records(ctx context.Context, seq uint64, last codec.Link, batchBytes int, visit func(codec.Part) error) error {
	var parts codec.Assembler
	return c.walk(ctx, seq, last, batchBytes, func(p codec.Part) error {
		if record, complete := parts.Add(p); complete {
			return visit(record)
		}
		return nil
	})
}

func (c chain) firstFrom(ctx context.Context, seq uint64, last codec.Link) (codec.Part, error) {
	if p, err := c.exactly(ctx, seq); err != nil || p.Seq != 0 && p.Epoch == last.Epoch {
		return p, err
	}
	first, err := c.seekAfter(ctx, last, seq-1, func(codec.Link) bool { return true })
	if err != nil {
		return codec.Part{}, err
	}
	return c.at(ctx, first.Seq)
}

// following returns at least one of the messages after p, which lies before last.
func (c chain) following(ctx context.Context, p codec.Part, last codec.Link, maxBytes int) (parts []codec.Part, err error) {
	if p.Seq-p.Prev <= denseGap {
		if parts = c.inBulk(ctx, p, maxBytes); len(parts) > 0 {
			return parts, nil
		}
	}
	end, err := c.seekAfter(ctx, last, p.Seq, func(k codec.Link) bool {
		return p.Has(codec.FlagMore) || k.Index >= p.Index+maxRun || k.Bytes >= p.Bytes+uint64(maxBytes)
	})
	seq := end.Seq
	if end.Start > p.Seq { // the run must not take in all of a huge record
		seq = end.Start
	}
	for err == nil && seq > p.Seq {
		var earlier codec.Part
		if earlier, err = c.at(ctx, seq); err == nil && earlier.Seq != seq {
			err = errHole
		}
		parts, seq = append(parts, earlier), earlier.Prev
	}
	slices.Reverse(parts)
	return parts, err
}

// inBulk returns the chain's messages in a stretch of the stream after last.
// Small ones come without headers, and each learns its seq from the one after it.
func (c chain) inBulk(ctx context.Context, last codec.Part, maxBytes int) (parts []codec.Part) {
	request := getRequest{Seq: last.Seq + 1, MaxBytes: maxBytes, NoHeaders: len(last.Body) < smallMessage}
	c.stream.fetch(ctx, request, func(reply *nats.Msg) bool {
		m, err := message{data: reply.Data}, error(nil)
		if !request.NoHeaders {
			m, err = copyOf(reply)
		}
		p, damage := codec.DecodePart(m.seq, m.data)
		if err != nil || damage != nil || p.Epoch != last.Epoch || p.Index != last.Index+1 {
			return true
		}
		if n := len(parts); n > 0 && request.NoHeaders {
			parts[n-1].Seq = p.Prev
		}
		parts, last = append(parts, p), p
		return true
	})
	if request.NoHeaders && len(parts) > 0 {
		return parts[:len(parts)-1]
	}
	return parts
}

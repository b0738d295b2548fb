package jetstream

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

// maxReplays bounds the pages being read, so that a crowd of readers leaves
// NATS, and the connection to it, free for writes.
const maxReplays = maxReads / 4

// A place is a point between two events of a record, from which decoding can go on.
type place struct {
	record  codec.Link // of the record's last message
	message uint64     // the seq of the message with the next event's first byte; 0 before the record is begun
	offset  int        // in that message's body
	cursor  codec.Cursor
	bytes   uint64 // the topic's Bytes up to here
}

// before describes the topic at the place, with the record's TS.
func (p *place) before() codec.Link {
	return codec.Link{Head: p.record.Head - p.cursor.Left, Bytes: p.bytes, TS: p.record.TS}
}

// maxBookmarks bounds the places that a topic remembers. They spare a reader's
// next page a search, and other readers of a huge record its earlier messages.
const maxBookmarks = 512

func (l *topicLog) bookmark(at place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bookmarks = slices.DeleteFunc(l.bookmarks, func(p *place) bool { return *p == at }); len(l.bookmarks) == maxBookmarks {
		l.bookmarks = slices.Delete(l.bookmarks, 0, 1)
	}
	l.bookmarks = append(l.bookmarks, &at)
}

// findBookmark returns the latest place that suits.
func (l *topicLog) findBookmark(tip codec.Link, suits func(*place) bool) (best *place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.bookmarks {
		if p.record.Epoch == tip.Epoch && (best == nil || p.bytes > best.bytes) && suits(p) {
			best = p
		}
	}
	return best
}

// retainedNow returns the tip, and the test of what readers may get.
func (l *topicLog) retainedNow() (tip codec.Link, retained func(codec.Link) bool) {
	tip = l.current()
	return tip, l.retentionOf(tip).at(tip, time.Now(), l.follower.Needed())
}

func (l *topicLog) Oldest(ctx context.Context, from uint64) (uint64, error) {
	// If an older record is known to be retained, a crowd resumes without asking NATS.
	tip, retained := l.retainedNow()
	if l.findBookmark(tip, func(p *place) bool { return p.before().Head < from && retained(p.before()) }) != nil {
		return from, nil
	}
	events, err := l.Read(ctx, from, 1, 1)
	if len(events) == 0 {
		return tip.Head + 1, err
	}
	return events[0].Seq, nil
}

func (l *topicLog) Read(ctx context.Context, from, limit uint64, maxBytes int) (events []ackproto.Event, err error) {
	err = insist(ctx, func() error {
		// Readers who retry at known damage must not take the turns of others.
		if err := cmp.Or(l.store.usable(), l.store.damages.in(l.topic)); err != nil {
			return err
		}
		p, err := l.readOnce(ctx, from, limit, maxBytes)
		if events = p.events; len(events) > 0 {
			return nil
		}
		return err
	})
	return events, l.explain(err)
}

// readOnce returns what it has read before an error, too.
func (l *topicLog) readOnce(ctx context.Context, from, limit uint64, maxBytes int) (*page, error) {
	p := &page{log: l, limit: limit, maxBytes: maxBytes}
	if err := l.store.replaying.Acquire(ctx, 1); err != nil {
		return p, err
	}
	defer l.store.replaying.Release(1)
	tip, retained := l.retainedNow()
	p.wanted = func(k codec.Link) bool { return k.Head >= from && retained(k) }
	// A bookmark suits if the first event lies after it in its record, or starts the next.
	near := l.findBookmark(tip, func(at *place) bool {
		return !p.wanted(at.before()) && (p.wanted(at.record) || at.cursor.Left == 0 && at.record.Head+1 == from && retained(at.record))
	})
	for ; len(p.events) == 0 && p.wanted(tip); near = nil {
		if near != nil {
			p.at = *near
		} else if record, err := l.chain.seek(ctx, tip, p.wanted); err != nil {
			return p, err
		} else {
			p.at = place{record: record}
		}
		if err := p.fill(ctx, tip); err != nil {
			return p, err
		}
		from = max(from, p.at.record.Head+1) // for the next turn, if that record had nothing
	}
	return p, nil
}

// A page gathers consecutive events, from a message at a time.
type page struct {
	log      *topicLog
	wanted   func(codec.Link) bool // whether the newest event of a link belongs in it
	limit    uint64
	maxBytes int

	at      place
	expect  uint64 // the seq of the message that decoding starts in; 0 once it has come
	pending []byte // the start of an event that goes on in the next message

	events      []ackproto.Event
	size        int
	bytesBefore uint64 // the topic's Bytes before the first event
}

func (p *page) fill(ctx context.Context, tip codec.Link) error {
	p.expect, p.pending = cmp.Or(p.at.message, p.at.record.First()), nil
	switch {
	case p.at.record.Has(codec.FlagMore): // the oldest message, which only repeats a removed one's link
		return nil
	case p.at.message != 0 && p.at.cursor.Left == 0:
		p.expect = p.at.record.Seq + 1
	}
	// Enough for limit events of the usual size, even if each is a message of its own.
	enough := min(p.limit, uint64(p.maxBytes)) * (tip.Bytes/max(tip.Head, 1) + messageOverhead)
	err := p.log.chain.walk(ctx, p.expect, tip, max(int(min(enough, uint64(p.maxBytes))), smallMessage), p.take)
	if len(p.events) > 0 {
		p.log.bookmark(p.at)
	}
	return err
}

// take decodes the next message of the chain.
func (p *page) take(m codec.Part) (err error) {
	var data []byte
	switch inRecord := m.First() == p.at.record.First(); {
	case inRecord && p.expect == 0:
		data = slices.Concat(p.pending, m.Body)
	case inRecord && m.Seq == p.expect && p.at.message != 0:
		data = m.Body[p.at.offset:]
	case inRecord && m.Seq == p.expect:
		data, err = p.begin(p.at.record, m)
	case m.Whole():
		data, err = p.begin(m.Link, m)
	default:
		return errStop // only its last message says whether that record counts, so the next page seeks it
	}
	if p.expect = 0; err != nil {
		return err
	}
	if err := p.decode(m, data); err != nil {
		return err
	}
	if p.size += messageOverhead; p.full(p.maxBytes) {
		return errStop
	}
	return nil
}

func (p *page) full(maxBytes int) bool {
	return len(p.events) > 0 && (p.size >= maxBytes || uint64(len(p.events)) >= p.limit)
}

// begin moves to the start of a record, given its first message.
func (p *page) begin(record codec.Link, first codec.Part) (data []byte, err error) {
	cursor, data, err := codec.Begin(first.Body)
	if err != nil || cursor.Left > record.Head {
		return nil, codec.ErrMalformed
	}
	p.at = place{record, first.Seq, len(first.Body) - len(data), cursor, first.Bytes}
	if first.Whole() {
		p.at.bytes -= cursor.SizeLeft(data)
	}
	return data, nil
}

// decode takes the events in data, which ends as the body of m does. A message
// is fetched whole, so the page may grow to twice its aim rather than leave some.
func (p *page) decode(m codec.Part, data []byte) error {
	for at := &p.at; at.cursor.Left > 0; {
		if n := len(p.events); p.full(2*p.maxBytes) || n > 0 && p.events[n-1].Seq != at.before().Head {
			return errStop // full, or at events that were lost
		}
		event, rest, whole := at.cursor.Next(data)
		if !whole && m.Has(codec.FlagMore) {
			break
		} else if !whole {
			return codec.ErrMalformed
		}
		crossed := at.message != m.Seq
		data, at.message, at.offset, at.bytes = rest, m.Seq, len(m.Body)-len(rest), at.bytes+event.Size()
		if crossed {
			p.log.bookmark(*at)
		}
		if k := at.before(); len(p.events) > 0 || p.wanted(k) {
			if len(p.events) == 0 {
				p.bytesBefore = at.bytes - event.Size()
			}
			p.events, p.size = append(p.events, event.Event(k.Head, k.TS)), p.size+int(event.Size())
		}
	}
	p.pending = data
	return nil
}

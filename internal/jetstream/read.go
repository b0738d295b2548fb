package jetstream

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A bookmark is a record that has been read lately. It spares the reader's next
// page a search.
type bookmark struct {
	link
	before link // the topic just before it, with the record's ts
}

type bookmarks []bookmark

const maxBookmarks = 128

func (l *topicLog) mark(b batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.bookmarks) == maxBookmarks {
		l.bookmarks = slices.Delete(l.bookmarks, 0, 1)
	}
	before := link{head: b.head - uint64(len(b.events)), bytes: b.bytes - sizeOf(b.events), ts: b.ts}
	l.bookmarks = append(l.bookmarks, bookmark{b.link, before})
}

func (l *topicLog) findBookmark(tip link, wanted func(bookmark) bool) (bookmark, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, b := range l.bookmarks {
		if b.epoch == tip.epoch && wanted(b) {
			return b, true
		}
	}
	return bookmark{}, false
}

// locate returns the seq of the record with the first retained event from from on.
func (l *topicLog) locate(ctx context.Context, tip link, from uint64, retained func(link) bool) (uint64, error) {
	near, found := l.findBookmark(tip, func(b bookmark) bool { return b.before.head < from && from <= b.head+1 && retained(b.link) })
	switch {
	case !found:
		first, err := l.chain.seek(ctx, tip, func(k link) bool { return k.head >= from && retained(k) })
		return first.first(), err
	case from > near.head:
		return near.seq + 1, nil
	default:
		return near.first(), nil
	}
}

// retainedNow returns the tip, and the test of what readers may get.
func (l *topicLog) retainedNow() (tip link, retained func(link) bool) {
	tip = l.current()
	return tip, l.retentionOf(tip).at(tip, time.Now(), l.follower.Needed())
}

func (l *topicLog) Oldest(ctx context.Context, from uint64) (uint64, error) {
	// If an older record is known to be retained, a crowd resumes without asking NATS.
	tip, retained := l.retainedNow()
	if _, found := l.findBookmark(tip, func(b bookmark) bool { return b.before.head < from && retained(b.before) }); found {
		return from, nil
	}
	events, err := l.Read(ctx, from, 1)
	if len(events) == 0 {
		return tip.head + 1, err
	}
	return events[0].Seq, nil
}

func (l *topicLog) Read(ctx context.Context, from uint64, maxBytes int) ([]ackproto.Event, error) {
	for {
		if err := l.store.Ready(); err != nil {
			return nil, err
		}
		events, err := l.readOnce(ctx, from, maxBytes)
		if len(events) > 0 || err == nil {
			return events, nil
		}
		if errors.Is(err, errDamaged) || pause(ctx, retryPause) != nil {
			return nil, explain(err)
		}
	}
}

// readOnce returns what it has read before an error, too.
func (l *topicLog) readOnce(ctx context.Context, from uint64, maxBytes int) (events []ackproto.Event, err error) {
	tip, retained := l.retainedNow()
	if from > tip.head || !retained(tip) {
		return nil, nil
	}
	start, err := l.locate(ctx, tip, from, retained)
	if err != nil {
		return nil, err
	}
	var last batch
	err = l.chain.records(ctx, start, tip, max(maxBytes, 16<<10), func(record part) error {
		b, err := decodeBatch(record)
		if err != nil {
			return err
		}
		wanted := b.retainedFrom(from, retained)
		if len(wanted) == 0 {
			return nil
		}
		if len(events) == 0 {
			l.mark(b)
		}
		// A record is fetched whole, so a page takes all of it, or a good share of a huge one.
		if pieces := min(len(record.body)/scanBytes+1, 4); pieces > 1 {
			wanted, maxBytes = wanted[:min(len(wanted), len(b.events)/pieces+1)], 0
		}
		last, events = b, append(events, wanted...)
		maxBytes -= max(len(record.body)+messageOverhead, int(sizeOf(wanted)/2))
		if maxBytes <= 0 {
			return errStop
		}
		return nil
	})
	if len(events) > 0 {
		l.mark(last)
	}
	return events, err
}

// retainedFrom returns the batch's events that are retained, from from on.
func (b batch) retainedFrom(from uint64, retained func(link) bool) []ackproto.Event {
	i := len(b.events)
	for at := b.link; i > 0 && at.head >= from && retained(at); at.head-- {
		i--
		at.bytes -= uint64(b.events[i].Size())
	}
	return b.events[i:]
}

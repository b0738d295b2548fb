package hub

import (
	"context"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/hub/internal/eventlog"
)

const (
	// pageBytes is how much a replay fetches from a Store at a time. Pages
	// shrink towards minPageBytes as they fill their share of the budget.
	pageBytes    = 512 << 10
	minPageBytes = 16 << 10
	// maxSharedPages bounds the search for a page that another reader has.
	maxSharedPages = 64
	fetchRetry     = 250 * time.Millisecond
)

// pages are the runs of a stored topic's events that replays are reading.
// Readers at the same place share one, so an event is not fetched for each.
type pages struct{ recent []*page }

// A page lasts, and counts against the budget, while a replay holds it.
type page struct {
	topic   *topic
	epoch   string
	from    uint64        // what was asked for
	log     *eventlog.Log // nil while it is being fetched
	size    int64
	holders int
	waiting []*subscription
	cancel  context.CancelFunc // ends the fetch
}

// serve is sequencer.pageFor. It fetches the following page meanwhile, where memory allows.
func (ps *pages) serve(s *subscription, r *replay) *eventlog.Log {
	t := s.topic
	if r.page == nil {
		r.page = ps.hold(t, s.position+1)
		r.ahead.release()
		r.ahead = nil
		if r.page.log == nil {
			r.page.waiting = append(r.page.waiting, s)
		}
	}
	log := r.page.log
	if log != nil && r.ahead == nil && log.Head()+1 < t.history.log.First() && t.hub.budget.pageSize() == pageBytes {
		r.ahead = ps.hold(t, log.Head()+1)
	}
	return log
}

// hold finds or fetches the page that goes on from a Seq. release must follow.
func (ps *pages) hold(t *topic, from uint64) *page {
	ps.recent = slices.DeleteFunc(ps.recent, func(p *page) bool { return p.holders == 0 || p.epoch != t.epoch })
	for _, p := range ps.recent {
		if p.from == from || p.log != nil && p.from <= from && from <= p.log.Head() {
			p.holders++
			return p
		}
	}
	p, through := &page{topic: t, epoch: t.epoch, from: from, holders: 1}, t.head()
	ps.recent = append(ps.recent[max(0, len(ps.recent)+1-maxSharedPages):], p)
	ctx, cancel := context.WithCancel(t.hub.ctx)
	p.cancel = cancel
	t.hub.background.Go(func() {
		for !p.fetch(ctx, through) {
			select {
			case <-time.After(fetchRetry):
			case <-ctx.Done():
				return
			}
		}
	})
	return p
}

// fetch reports whether it has read the page, or nobody wants that any more. It blocks.
func (p *page) fetch(ctx context.Context, through uint64) (finished bool) {
	t := p.topic
	log, err := t.sequencer.read(ctx, p.from, through, through+1-p.from)
	t.lock()
	defer t.unlock()
	if p.holders == 0 || err != nil {
		return p.holders == 0
	}
	for _, s := range p.waiting {
		s.schedule()
	}
	p.log, p.waiting = log, nil
	p.resize(log.Size())
	return true
}

// release lets go of a page, which may be nil.
func (p *page) release() {
	if p == nil {
		return
	}
	if p.holders--; p.holders == 0 {
		p.log, p.waiting = nil, nil
		p.cancel()
		p.resize(0)
	}
}

func (p *page) resize(size int64) {
	p.topic.hub.budget.pages.Add(size - p.size)
	p.size = size
}

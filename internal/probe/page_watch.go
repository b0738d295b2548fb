package probe

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/feed/httpsource"
)

// A PageWatch trusts what it found for retestPolls replies, and makes at most maxSearches in
// them. Counts, unlike times, keep its requests a small share of any feed's.
const retestPolls, maxSearches = 360, 4

// A PageWatch makes a probe's search for a second page on a running feed, whose settings
// may be written by hand, or whose source may grow. It is safe for concurrent use.
type PageWatch struct {
	source httpsource.Config

	mu       sync.Mutex // held during a search
	polls    int
	searches int
	findings map[int]error // by the number of records
}

// NewPageWatch makes no request.
func NewPageWatch(source httpsource.Config) *PageWatch { return &PageWatch{source: source} }

// Check returns an error if a reply is known to be only the first page. A search takes
// at most half the time that ctx has left, so that a slow one costs no poll.
func (w *PageWatch) Check(ctx context.Context, reply *httpsource.Reply) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.polls%retestPolls == 0 {
		w.findings, w.searches = map[int]error{}, 0
	}
	w.polls++
	count := countOf(reply)
	if _, known := w.findings[count]; !known {
		w.findings[count] = w.search(ctx, reply)
	}
	return w.findings[count]
}

func (w *PageWatch) search(ctx context.Context, reply *httpsource.Reply) error {
	p := newProber(w.source, Options{Timeout: time.Minute})
	p.Reply, p.doc = reply, &httpsource.Document{Root: reply.Envelope}
	if w.searches == maxSearches || !p.looksFull() {
		return nil
	}
	w.searches++
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	if way, name := p.findSecondPage(ctx); way != "" {
		return fmt.Errorf(moreBehind+"; write pages: %s for all, or pages: first if one page is enough", countOf(reply), name, way)
	}
	return nil
}

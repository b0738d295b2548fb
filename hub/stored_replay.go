package hub

import (
	"slices"
	"time"
	"weak"

	"github.com/spillway-gateway/spillway/ackproto"
)

// maxSharedPages bounds the search for a page that another reader has.
const maxSharedPages = 64

// A storedReplay is the page that a reader is on, and the next, which is fetched
// meanwhile.
type storedReplay struct {
	*storedPage
	ahead *storedPage
}

// A storedPage is a run of events that memory no longer holds. Readers at the
// same place share it, so catching up fetches an event once and not for each.
type storedPage struct {
	from     uint64 // what was asked for; 0 once nobody waits for it
	page     *eventLog
	fetching bool
	waiting  []*subscription
}

func (r *storedPage) serves(seq uint64) bool {
	if r.fetching {
		return r.from == seq
	}
	return r.page.first() <= seq && seq <= r.page.head
}

// replayLocked lets a reader follow at its own pace, without a queue.
func (s *subscription) replayLocked() {
	if s.live {
		s.offerLocked(s.topic.log.head)
		s.live = false
		s.weighLocked()
	}
}

// replayFitsLocked is fitsLocked for a reader that is not live. One that other
// nodes' events have pushed off its queue still holds this node's publishers.
func (s *subscription) replayFitsLocked(adding load) bool {
	t := s.topic
	if t.stored == nil || t.rule.Policy != ackproto.Wait || s.syncing || s.resetting {
		return true
	}
	t.safeHead = min(t.safeHead, s.cursor+uint64(t.rule.Queue))
	return int(t.log.head-s.cursor)+adding.events-s.roomLocked() <= t.rule.Queue
}

// storedPageLocked returns a page with the events after the cursor, or nil
// while it is being fetched.
func (s *subscription) storedPageLocked() *eventLog {
	t := s.topic
	if s.replay == nil || !s.replay.fetching && s.cursor >= s.replay.page.head {
		s.replay = &storedReplay{storedPage: t.pageFromLocked(s.cursor + 1)}
		if s.replay.fetching {
			s.replay.waiting = append(s.replay.waiting, s)
		}
	}
	r := s.replay
	if r.fetching {
		return nil
	}
	if r.ahead == nil && r.page.head+1 < t.log.first() {
		r.ahead = t.pageFromLocked(r.page.head + 1)
	}
	if before := r.page.first() - 1; before > s.cursor {
		s.skipToLocked(before)
	}
	return r.page
}

// pageFromLocked finds or fetches a page. It lasts while a reader holds it.
func (t *topic) pageFromLocked(from uint64) *storedPage {
	pages := &t.stored.pages
	for _, page := range *pages {
		if r := page.Value(); r != nil && r.serves(from) {
			return r
		}
	}
	*pages = slices.DeleteFunc(*pages, func(page weak.Pointer[storedPage]) bool { return page.Value() == nil })
	r, head := &storedPage{from: from, fetching: true}, t.log.head
	*pages = append((*pages)[max(0, len(*pages)+1-maxSharedPages):], weak.Make(r))
	t.hub.background.Go(func() {
		for !t.fetch(r, from, head) {
			select {
			case <-time.After(replayRetry):
			case <-t.hub.ctx.Done():
				return
			}
		}
	})
	return r
}

func (t *topic) fetch(r *storedPage, from, head uint64) (finished bool) {
	page, err := readPage(t.hub.ctx, t.stored.log, from, head)
	t.mu.Lock()
	defer t.mu.Unlock()
	r.waiting = slices.DeleteFunc(r.waiting, func(s *subscription) bool { return s.replay == nil || s.replay.storedPage != r })
	if err != nil {
		if len(r.waiting) == 0 {
			r.from = 0
		}
		return r.from == 0
	}
	for _, s := range r.waiting {
		s.lineUpLocked()
	}
	r.page, r.fetching, r.waiting = page, false, nil
	return true
}

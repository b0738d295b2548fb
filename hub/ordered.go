package hub

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/window"
)

// ordered is what Wait and Disconnect share: readers get the log, in order, from
// a position of their choice.
type ordered struct{}

func (ordered) defaultQueue() int                               { return 1 << 16 }
func (ordered) firstWindow(r *rule) int                         { return r.Window }
func (ordered) wantsLog(*topic) bool                            { return true }
func (ordered) newState(*topic) *state                          { return nil }
func (ordered) onAck(*subscription, *window.Ask, time.Duration) {}

var (
	errNoEpoch   = badRequest("a seq other than 0 needs its epoch")
	errNotLatest = badRequest("view, every, locate and find need a latest topic")
	errScope     = ackproto.Errorf(ackproto.Forbidden, "a grant with a view allows nothing on a topic that is not latest")
)

func (ordered) checkRule(r Rule) error {
	switch {
	case r.TTL > 0:
		return errors.New("ttl applies only to the keys of a latest topic: use retain_age for a log")
	case r.Version != "":
		return errors.New("version applies only to the keys of a latest topic: a log keeps every event")
	}
	return nil
}

func (ordered) checkRequest(t *topic, events int, scope Scope) error {
	if scope != nil {
		return errScope
	}
	if events > t.rule.Queue {
		return ackproto.Errorf(ackproto.TooBig, "the request has %d events and the topic's queue holds %d: split it", events, t.rule.Queue)
	}
	return nil
}

func (ordered) checkSubscribe(options *SubscribeOptions) error {
	return checkOrdered(options.Scope, options.View != nil || options.Every > 0 || options.Locate, options.Since)
}

func checkOrdered(scope Scope, viewed bool, since *ackproto.Position) error {
	switch {
	case scope != nil:
		return errScope
	case viewed:
		return errNotLatest
	case since != nil && since.Seq > 0 && since.Epoch == "":
		return errNoEpoch
	}
	return nil
}

func (o ordered) subscribe(ctx context.Context, s *subscription, options *SubscribeOptions) error {
	t := s.topic
	return t.history.locate(ctx, options.Since, options.Last, func(start uint64, gap *ackproto.Gap) error {
		if s.position, s.gap = start, gap; gap != nil {
			s.position = gap.Seq
		}
		s.offered = s.position
		if err := s.join(start); err != nil {
			return err
		}
		if s.position < t.head() {
			s.setCursor(new(replay))
		}
		return nil
	})
}

func (ordered) restart(s *subscription) uint64 {
	s.setCursor(new(replay))
	return 0
}

func (ordered) catchUp(s *subscription) {
	if s.live() {
		s.offer(s.topic.head())
		s.setCursor(new(replay))
	}
}

func (o ordered) onHole(s *subscription) { o.catchUp(s) }

func (ordered) retention(t *topic) (bytes int64, age time.Duration) {
	if t.sequencer.keepsLog() {
		return min(t.rule.RetainBytes, tailBytes), min(t.rule.RetainAge, tailAge)
	}
	return t.rule.RetainBytes, t.rule.RetainAge
}

func (ordered) retained(t *topic) uint64 { return t.head() + 1 - t.history.oldest() }

func (o ordered) holdsPushed(t *topic) bool {
	return o.retained(t) > 0 && (t.state == nil || !t.state.fed)
}

const (
	// maxPageBytes ends a page of the log early.
	maxPageBytes = 8 << 20
	// firstStep is how many events a read from the end takes before it knows their size.
	firstStep = 64
)

func (o ordered) read(ctx context.Context, t *topic, options *ReadOptions) (page Page, err error) {
	if err := checkOrdered(options.Scope, options.View != nil || options.Locate || options.Find != "", options.Since); err != nil {
		return Page{}, err
	}
	if options.Last > 0 || options.Before != nil {
		return o.readBack(ctx, t, options)
	}
	err = t.history.locate(ctx, cmp.Or(options.Since, new(ackproto.Position)), 0, func(start uint64, gap *ackproto.Gap) error {
		page = Page{Epoch: t.epoch, Seq: t.head(), Next: &ackproto.Position{Epoch: t.epoch, Seq: start}, Gap: gap}
		if gap != nil {
			page.Next.Seq = gap.Seq
		}
		return nil
	})
	if err != nil {
		return Page{}, err
	}
	after := page.Next.Seq
	page.Events, page.Next.Seq, err = t.history.read(ctx, page.Epoch, after, page.Seq, options.Limit, maxPageBytes)
	if before := page.Next.Seq - uint64(len(page.Events)); before > after {
		page.Gap = cmp.Or(page.Gap, &ackproto.Gap{Reason: ackproto.GapExpired, Epoch: page.Epoch})
		page.Gap.Missed, page.Gap.Seq = page.Gap.Missed+before-after, before
	}
	return page, err
}

// readBack goes back in growing steps, so that a page which ends early holds the
// newest events, and the cost does not depend on the length of the log.
func (ordered) readBack(ctx context.Context, t *topic, options *ReadOptions) (Page, error) {
	t.lock()
	page := Page{Epoch: t.epoch, Seq: t.head(), Next: &ackproto.Position{Epoch: t.epoch, Seq: t.head()}}
	t.unlock()
	limit := options.Last
	if before := options.Before; before != nil {
		if limit = options.Limit; before.Epoch != "" && before.Epoch != page.Epoch {
			page.Gap = &ackproto.Gap{Reason: ackproto.GapReset, Epoch: page.Epoch, Seq: page.Seq}
			return page, nil
		}
		page.Next.Seq = min(max(before.Seq, 1)-1, page.Seq)
	}
	through, size := page.Next.Seq, 0
	for step := firstStep; through > 0 && len(page.Events) < limit && size < maxPageBytes; {
		count := min(through, uint64(min(step, limit-len(page.Events))))
		events, last, err := t.history.read(ctx, page.Epoch, through-count, through, int(count), maxPageBytes)
		if err != nil {
			return Page{}, err
		}
		if last < through { // they were too large, or a repair has left a hole among them
			step = int(through - last)
			continue
		}
		if page.Events = append(events, page.Events...); uint64(len(events)) < count {
			break
		}
		for _, event := range events {
			size += len(event)
		}
		through, step = through-count, max(1, min(2*step, (maxPageBytes-size)/(size/len(page.Events))))
	}
	return page, nil
}

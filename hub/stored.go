package hub

import (
	"context"
	"time"

	"github.com/spillway-gateway/spillway/hub/internal/eventlog"
)

// storeTimeout bounds each call to a Store.
const storeTimeout = 10 * time.Second

// stored is the sequencer of a topic in a Store. The topic hears of its own
// events as it does of other nodes', through its follower.
type stored struct {
	topic   *topic
	log     Log      // set once, when the topic is open
	opening *opening // the attempt under way
	pages   pages
}

func (*stored) keepsLog() bool                     { return true }
func (*stored) recall(Idempotency) (Outcome, bool) { return Outcome{}, false }
func (*stored) expire(time.Duration) time.Duration { return never }
func (*stored) size() int64                        { return 0 }

// inUse keeps a topic open until its ttl has ended its keys.
func (s *stored) inUse() bool {
	return s.opening != nil || s.topic.state != nil && s.topic.state.nextExpiry() != never
}

func (s *stored) open() *opening {
	if t := s.topic; s.log == nil && s.opening == nil {
		if t.forgotten {
			return failedOpening(errRuleChanged)
		}
		s.opening = &opening{done: make(chan struct{})}
		rule := t.rule.Rule
		closed, _ := t.hub.topics.closing.Load(t.name)
		t.hub.background.Go(func() {
			if closed != nil { // a Store has a topic open only once at a time
				<-closed.(chan struct{})
			}
			s.attach(rule)
		})
	}
	return s.opening
}

func failedOpening(err error) *opening {
	failed := &opening{done: make(chan struct{}), err: err}
	close(failed.done)
	return failed
}

// attach opens the topic in the Store. It blocks.
func (s *stored) attach(rule Rule) {
	t := s.topic
	ctx, cancel := context.WithTimeout(t.hub.ctx, storeTimeout)
	defer cancel()
	log, err := t.hub.store.Open(ctx, t.name, rule, follower{t})
	t.lock()
	defer t.unlock()
	attempt := s.opening
	if s.opening, attempt.err = nil, err; err != nil {
		t.gate.refuseAll(err)
	} else {
		s.log = log
		t.upkeep.wakeBy(t.hub.now())
	}
	close(attempt.done)
}

func (s *stored) close() {
	if s.log == nil && s.opening == nil {
		return
	}
	h, name, opening, closed := s.topic.hub, s.topic.name, s.opening, make(chan struct{})
	h.topics.closing.Store(name, closed)
	h.background.Go(func() {
		if opening.wait(context.Background()) == nil {
			h.storeCalls <- struct{}{}
			s.log.Close()
			<-h.storeCalls
		}
		h.topics.closing.CompareAndDelete(name, closed)
		close(closed)
	})
}

func (s *stored) delete(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.topic.hub.store.Delete(ctx, s.topic.name)
}

func (s *stored) append(entries []Entry) []Outcome {
	ctx, cancel := context.WithTimeout(s.topic.hub.ctx, storeTimeout)
	defer cancel()
	return s.log.Append(ctx, entries)
}

// onHeld answers a held request if the Store knows it as a repeat, which needs no room.
func (s *stored) onHeld(r *request) {
	t := s.topic
	if r.idempotency == (Idempotency{}) || s.log == nil {
		return
	}
	t.hub.background.Go(func() {
		ctx, cancel := context.WithTimeout(t.hub.ctx, storeTimeout)
		defer cancel()
		if outcome, found := s.log.Recall(ctx, r.idempotency); found {
			t.lock()
			defer t.unlock()
			t.writer.complete(r, &outcome)
			t.gate.answerHeld(r, outcome)
		}
	})
}

func (s *stored) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.log.Sync(ctx)
}

func (s *stored) oldest(ctx context.Context, from, _ uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.log.Oldest(ctx, from)
}

// read takes its turn among the hub's other reads, so that a storm of them leaves
// the Store time for publishers.
func (s *stored) read(ctx context.Context, from, through, limit uint64) (*eventlog.Log, error) {
	h := s.topic.hub
	select {
	case h.storeCalls <- struct{}{}:
		defer func() { <-h.storeCalls }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	events, err := s.log.Read(ctx, from, limit, int(h.budget.pageSize())) // sized only now: a page that waits its turn holds no memory
	if err != nil {
		return nil, err
	}
	// The Store may be ahead of this node; readers never are.
	if len(events) == 0 || events[0].Seq > through {
		return new(eventlog.After(through)), nil
	}
	events = events[:min(uint64(len(events)), through+1-events[0].Seq)]
	page, origin := eventlog.After(events[0].Seq-1), h.moment().origin
	for i := range events {
		page.Append(&events[i], len(events)-i-1, origin)
	}
	return &page, nil
}

func (s *stored) pageFor(reader *subscription, r *replay) *eventlog.Log {
	return s.pages.serve(reader, r)
}

func (s *stored) claim(ctx context.Context, subject, name string, replaced func()) (Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.log.Claim(ctx, subject, name, replaced)
}

package jetstream

import (
	"context"
	"math"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

const (
	// forgetAfter is how long an unused topic with nothing in it keeps its numbering.
	forgetAfter = 24 * time.Hour
	// The janitor looks after the topics that are not open.
	firstRound = time.Minute
	roundEvery = time.Hour
)

// forgettable reports whether a topic will hold nothing once it has gone unused
// for long enough.
func forgettable(rule hub.Rule, tip codec.Link) bool {
	switch {
	case tip.Head == 0:
		return true
	case rule.Durable || tip.Has(codec.FlagDurable):
		return false
	case rule.Policy == ackproto.Latest:
		return rule.TTL > 0
	default:
		return rule.RetainAge != hub.Unlimited
	}
}

func (s *Store) runJanitor(ctx context.Context) {
	for wait := firstRound; pause(ctx, wait) == nil; wait = roundEvery {
		if err := s.tidy(ctx, time.Now()); err != nil && ctx.Err() == nil {
			s.logger.Warn("tidying unused topics failed and will be tried again", "error", err)
		}
	}
}

// tidy applies retention to the topics that are not open here, and forgets
// those that have long been empty.
func (s *Store) tidy(ctx context.Context, now time.Time) error {
	topics, err := s.storedTopics(ctx)
	for _, topic := range topics {
		if rule, held := s.ruleOf(topic); held && s.opened(topic) == nil && err == nil {
			if err = s.tidyTopic(ctx, topic, rule, now); isDamage(err) {
				_, err = s.explainIn(topic, err), nil
			}
		}
	}
	return err
}

func (s *Store) tidyTopic(ctx context.Context, topic string, rule hub.Rule, now time.Time) error {
	last, stored, err := s.chainOf(topic).last(ctx)
	if err != nil || last.Seq == 0 {
		return err
	}
	lasting := max(rule.IdempotencyWindow, rule.TTL)
	if rule.Policy != ackproto.Latest {
		lasting = max(lasting, rule.RetainAge)
	}
	if last.Head == 0 {
		lasting = 0
	}
	if forgettable(rule, last.Link) && now.Sub(stored) >= forgetAfter && now.Sub(time.UnixMilli(last.TS)) >= lasting {
		return s.forget(ctx, topic, last.Link)
	}
	l := s.newLog(topic, rule, absentFollower{})
	if l.tip = last.Link; rule.Policy == ackproto.Latest || last.Head == 0 || l.retentionOf(l.tip) == keepAll || now.Sub(stored) < trimDelay {
		return nil
	}
	defer l.Close()
	_, err = l.trim(ctx, l.tip, now.Add(-trimDelay))
	l.report("trimming", err) // one topic's fault must not end the round
	return nil
}

// An absentFollower stands in for the hub on a topic that is not open.
type absentFollower struct{}

func (absentFollower) Keyed() bool                          { return false }
func (absentFollower) Needed() uint64                       { return math.MaxUint64 }
func (absentFollower) Reset(ackproto.Position, []hub.Keyed) {}
func (absentFollower) Apply([]ackproto.Event, string, bool) {}
func (absentFollower) State() []hub.Keyed                   { return nil }
func (absentFollower) Notify(ackproto.Notice)               {}

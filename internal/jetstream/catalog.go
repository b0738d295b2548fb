package jetstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

const (
	// forgetAfter is how long an unused topic with nothing in it keeps its numbering.
	forgetAfter = 24 * time.Hour
	// The janitor looks after the topics that are not open.
	firstRound = time.Minute
	roundEvery = time.Hour
)

// storedTopics returns the names of all topics in the store, sorted.
func (s *Store) storedTopics(ctx context.Context) ([]string, error) {
	subjects, err := s.log.subjects(ctx, s.namespace+".log.>")
	names := map[string]bool{}
	for subject := range subjects {
		names[s.topicOf(subject)] = true
	}
	return slices.Sorted(maps.Keys(names)), err
}

// Heads implements hub.Store.
func (s *Store) Heads(ctx context.Context) (map[string]ackproto.Position, error) {
	if err := s.Ready(); err != nil {
		return nil, err
	}
	topics, err := s.storedTopics(ctx)
	if err != nil {
		return nil, explain(err)
	}
	heads, err := s.headsOf(ctx, topics)
	return heads, explain(err)
}

func (s *Store) headsOf(ctx context.Context, topics []string) (map[string]ackproto.Position, error) {
	tips := make([]link, len(topics))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, topic := range topics {
		if tips[i] = s.knownTip(topic); tips[i].seq == 0 {
			group.Go(func() error {
				last, _, err := s.chainOf(topic).last(ctx)
				tips[i] = last.link
				s.noteTip(topic, last.link, true)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	heads := make(map[string]ackproto.Position, len(topics))
	for i, tip := range tips {
		if tip.seq != 0 {
			heads[topics[i]] = ackproto.Position{Epoch: s.epochOf(tip), Seq: tip.head}
		}
	}
	return heads, nil
}

// knownTip returns a topic's tip if this node knows it without asking.
func (s *Store) knownTip(topic string) link {
	if l := s.opened(topic); l != nil {
		return l.current()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listed[topic]
}

// noteTip keeps the tip of a listed topic current, so that listing again is cheap.
func (s *Store) noteTip(topic string, tip link, add bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, listed := s.listed[topic]; (listed || add) && tip.seq > old.seq {
		s.listed[topic] = tip
	}
}

// checkOrphans refuses rules under which stored events could not be read, except
// for the topics that are to be discarded.
func (s *Store) checkOrphans(ctx context.Context, discard []string) error {
	topics, err := s.storedTopics(ctx)
	if err != nil {
		return err
	}
	var orphans []string
	for _, topic := range topics {
		if _, held := s.ruleOf(topic); held {
			continue
		}
		last, _, err := s.chainOf(topic).last(ctx)
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(discard, func(pattern string) bool { return ackproto.Match(pattern, topic) }):
			s.logger.Warn("discarding a stored topic", "topic", topic, "seq", last.head)
			if err := s.discard(ctx, topic, last.link); err != nil {
				return err
			}
		case last.has(flagDurable):
			orphans = append(orphans, topic)
		}
	}
	if len(orphans) == 0 {
		return nil
	}
	named := strings.Join(orphans[:min(len(orphans), 5)], ", ")
	if len(orphans) > 5 {
		named += fmt.Sprintf(" and %d more", len(orphans)-5)
	}
	return fmt.Errorf("the rules leave stored events out of reach, in %s: give each such topic a durable rule as its first match, or list it under store.discard to delete it", named)
}

// discard removes a topic with its consumers and idempotency keys. They go first,
// so that the next start finishes the job after a crash.
func (s *Store) discard(ctx context.Context, topic string, last link) error {
	if err := errors.Join(
		s.consumers.stream.purge(ctx, s.subject("consumer", topic)+".*", everything),
		s.state.purge(ctx, s.subject("state.keys", topic), everything),
	); err != nil {
		return err
	}
	return s.forget(ctx, topic, last)
}

// forget removes a topic whose chain ends at last. The log goes first: the rest
// is of no use without its epoch.
func (s *Store) forget(ctx context.Context, topic string, last link) error {
	log := s.chainOf(topic)
	if err := log.purge(ctx, last.segment+1, last.seq+1); err != nil {
		return err
	}
	if end, _, err := log.last(ctx); err != nil || end.epoch == last.epoch {
		return err // it has been written to meanwhile, and needs its snapshot
	}
	s.mu.Lock()
	delete(s.listed, topic)
	s.mu.Unlock()
	snapshots := s.snapshotsOf(topic)
	snapshot, _, err := snapshots.last(ctx)
	if err != nil || snapshot.epoch != last.epoch {
		return err
	}
	return snapshots.purge(ctx, snapshot.segment+1, snapshot.seq+1)
}

// forgettable reports whether a topic will hold nothing once it has gone unused
// for long enough.
func forgettable(rule hub.Rule, tip link) bool {
	switch {
	case tip.head == 0:
		return true
	case rule.Durable || tip.has(flagDurable):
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
			err = s.tidyTopic(ctx, topic, rule, now)
		}
	}
	return err
}

func (s *Store) tidyTopic(ctx context.Context, topic string, rule hub.Rule, now time.Time) error {
	last, stored, err := s.chainOf(topic).last(ctx)
	if err != nil || last.seq == 0 {
		return err
	}
	lasting := max(rule.IdempotencyWindow, rule.TTL)
	if rule.Policy != ackproto.Latest {
		lasting = max(lasting, rule.RetainAge)
	}
	if last.head == 0 {
		lasting = 0
	}
	if forgettable(rule, last.link) && now.Sub(stored) >= forgetAfter && now.Sub(time.UnixMilli(last.ts)) >= lasting {
		return s.forget(ctx, topic, last.link)
	}
	l := s.newLog(topic, rule, absentFollower{})
	if l.tip = last.link; rule.Policy == ackproto.Latest || last.head == 0 || l.retentionOf(l.tip) == keepAll || now.Sub(stored) < trimDelay {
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

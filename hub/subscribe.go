package hub

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// SubscribeOptions say where a subscription starts and how it confirms.
type SubscribeOptions struct {
	Since  *ackproto.Position // nil starts at the head
	NoAcks bool
	// Consumer names a position that the Store keeps for Subject.
	Consumer string
	Subject  string
}

// Subscribe starts a subscription, whose first message is "subscribed". It
// blocks only on a Store.
func (s *Session) Subscribe(ctx context.Context, topic string, options SubscribeOptions) error {
	if err := s.checkSubscribe(topic, options); err != nil {
		return err
	}
	sub := &subscription{session: s, noAcks: options.NoAcks, startedAt: s.hub.now()}
	err := sub.start(ctx, topic, options)
	if err != nil && sub.consumer != nil {
		sub.consumer.Release()
	}
	return err
}

func (s *Session) checkSubscribe(topic string, options SubscribeOptions) error {
	rule, err := s.hub.match(topic)
	if err != nil {
		return err
	}
	s.mu.Lock()
	_, subscribed := s.placeLocked(topic)
	count := len(s.subscriptions)
	s.mu.Unlock()
	refuse := func(message string) error { return ackproto.Errorf(ackproto.BadRequest, "%s", message) }
	switch since := options.Since; {
	case subscribed:
		return ackproto.Errorf(ackproto.AlreadySubscribed, "this socket already subscribes to %q", topic)
	case count >= s.hub.limits.Subscriptions:
		return ackproto.Errorf(ackproto.OverLimit, "this socket has %d subscriptions, which is the limit (limits.subscriptions): open another", count)
	case options.NoAcks && rule.Policy == ackproto.Wait:
		return refuse(`a wait topic needs acks: leave out "ack":false`)
	case since != nil && since.Seq > 0 && since.Epoch == "" && rule.Policy != ackproto.Latest:
		return errNoEpoch
	case options.Consumer == "":
		return nil
	case options.NoAcks:
		return refuse(`a named consumer needs acks: leave out "ack":false`)
	case since != nil:
		return refuse(`a named consumer resumes where the gateway has it: leave out "since"`)
	case !rule.Durable || !rule.stored || rule.Policy == ackproto.Latest:
		return refuse("a named consumer needs a durable topic that is not latest")
	}
	return ackproto.CheckConsumer(options.Consumer)
}

var errNoEpoch = ackproto.Errorf(ackproto.BadRequest, "a seq other than 0 needs its epoch")

func (s *subscription) start(ctx context.Context, name string, options SubscribeOptions) error {
	h, since := s.session.hub, options.Since
	if options.Consumer != "" {
		var starting sync.Mutex // a takeover waits until there is a subscription to end
		starting.Lock()
		defer starting.Unlock()
		if err := s.claim(ctx, name, options, &starting); err != nil {
			return err
		}
		since = new(s.consumer.Position())
	}
	return h.withOldest(ctx, name, since, func(t *topic, oldest uint64) error {
		s.topic, s.cursor, s.offered, s.live, s.syncing = t, t.log.head, t.log.head, true, true
		s.window.limit = t.rule.Window
		var gap *ackproto.Gap
		start := t.log.head
		if since != nil && !t.latest() {
			start, gap = t.locateLocked(*since, oldest)
			if s.cursor = start; gap != nil {
				s.cursor = gap.Seq
			}
			s.offered, s.live = s.cursor, s.cursor == t.log.head
		}
		if err := s.session.add(s); err != nil {
			return err
		}
		if t.latest() {
			s.window.limit = min(t.rule.Window, firstLatestWindow)
			s.beginSnapshotLocked()
		}
		t.joinLocked(s)
		t.safeHead = 0
		s.gap = gap
		s.session.Reply(wirefmt.AppendSubscribed(nil, name, t.rule.Policy, ackproto.Position{Epoch: t.epoch, Seq: start}))
		s.lineUpLocked()
		return nil
	})
}

// locateLocked returns where a reader that asks for since starts, and the gap
// that it has to be told of.
func (t *topic) locateLocked(since ackproto.Position, oldest uint64) (start uint64, gap *ackproto.Gap) {
	before := oldest - 1
	switch {
	case since == ackproto.Position{}:
		return before, nil
	case since.Epoch != t.epoch || since.Seq > t.log.head:
		return before, &ackproto.Gap{Reason: ackproto.GapReset, Epoch: t.epoch, Seq: before}
	case since.Seq < before:
		return since.Seq, t.expiredGap(since.Seq, before)
	default:
		return since.Seq, nil
	}
}

func (t *topic) expiredGap(after, through uint64) *ackproto.Gap {
	return &ackproto.Gap{Reason: ackproto.GapExpired, Missed: through - after, Epoch: t.epoch, Seq: through}
}

// Unsubscribe ends a subscription, whose last message is "unsubscribed" with
// the reason. That message is sent even if there was no subscription.
func (s *Session) Unsubscribe(topic, reason string) {
	if sub := s.find(topic); sub != nil {
		sub.end(reason)
	} else {
		s.Reply(wirefmt.AppendUnsubscribed(nil, topic, reason))
	}
}

// Subscribed reports whether the session has any subscription.
func (s *Session) Subscribed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.subscriptions) > 0
}

func (s *Session) placeLocked(topic string) (place int, found bool) {
	return slices.BinarySearchFunc(s.subscriptions, topic, func(sub *subscription, topic string) int {
		return strings.Compare(sub.topic.name, topic)
	})
}

func (s *Session) find(topic string) *subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, found := s.placeLocked(topic); found {
		return s.subscriptions[i]
	}
	return nil
}

func (s *Session) add(sub *subscription) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ackproto.Errorf(ackproto.Unavailable, "the socket is closing")
	}
	i, _ := s.placeLocked(sub.topic.name)
	s.subscriptions = slices.Insert(s.subscriptions, i, sub)
	return nil
}

func (s *Session) remove(sub *subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, found := s.placeLocked(sub.topic.name); found {
		s.subscriptions = slices.Delete(s.subscriptions, i, i+1)
	}
}

package hub

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/view"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// This file is how a session's subscriptions start, change and end.

// SubscribeOptions say where a subscription starts, what it gets and how it confirms.
type SubscribeOptions struct {
	// Under Wait and Disconnect it starts after Since, or else with the Last few
	// events. Latest ignores both.
	Since *ackproto.Position
	Last  int
	// Consumer names a position that the Store keeps for Subject.
	Consumer string
	Subject  string
	NoAcks   bool

	// Under Latest it gets the keys in both View and Scope, in batches that are
	// Every apart. With Locate each carries its position.
	View   *View
	Scope  Scope
	Every  time.Duration
	Locate bool

	// Ended, where set, is called once when a subscription that has started
	// ends. It must not block or call into the hub.
	Ended func()
}

// maxEvery keeps a typing mistake from looking like a quiet topic.
const maxEvery = time.Hour

var errConsumerTopic = badRequest("a named consumer needs a durable topic that is not latest")

// Subscribe starts a subscription, whose first message is "subscribed". It
// blocks only on a Store.
func (s *Session) Subscribe(ctx context.Context, name string, options SubscribeOptions) error {
	if err := s.checkSubscribe(name, &options); err != nil {
		return err
	}
	t, err := s.hub.topics.use(ctx, name)
	if err != nil {
		return err
	}
	defer t.release()
	policy := t.policy()
	if err := policy.checkSubscribe(&options); err != nil { // the rules may have changed
		return err
	}
	sub := &subscription{session: s, topic: t, cursor: ended{}, noAcks: options.NoAcks, startedAt: s.hub.now(), onEnd: options.Ended}
	if options.Consumer == "" {
		return policy.subscribe(ctx, sub, &options)
	}
	started := make(chan struct{}) // a takeover waits until there is a subscription to end
	defer close(started)
	sub.consumer, err = t.sequencer.claim(ctx, options.Subject, options.Consumer, func() {
		<-started
		t.lock()
		defer t.unlock()
		sub.end(ackproto.UnsubscribedReplaced)
	})
	if err != nil {
		return err
	}
	options.Since = new(sub.consumer.Position())
	if err = policy.subscribe(ctx, sub, &options); err != nil {
		sub.consumer.Release()
	}
	return err
}

func (s *Session) checkSubscribe(topic string, options *SubscribeOptions) error {
	rule, err := s.hub.rules.Load().match(topic)
	if err != nil {
		return err
	}
	s.mu.Lock()
	_, subscribed := s.placeLocked(topic)
	count := len(s.subscriptions)
	s.mu.Unlock()
	switch err := rule.policy.checkSubscribe(options); {
	case subscribed:
		return ackproto.Errorf(ackproto.AlreadySubscribed, "this socket already subscribes to %q", topic)
	case count >= s.hub.limits.Subscriptions:
		return ackproto.Errorf(ackproto.OverLimit, "this socket has %d subscriptions, which is the limit (limits.subscriptions): open another", count)
	case options.Last < 0 || options.Every < 0 || options.Every > maxEvery:
		return badRequest(`"last" and "every" must not be below 0, and "every" not above an hour`)
	case err != nil || options.Consumer == "":
		return err
	case options.NoAcks:
		return badRequest(`a named consumer needs acks: leave out "ack":false`)
	case options.Since != nil || options.Last > 0:
		return badRequest(`a named consumer resumes where the gateway has it: leave out "since" and "last"`)
	case !rule.Durable:
		return errConsumerTopic
	}
	return ackproto.CheckConsumer(options.Consumer)
}

// SetView replaces a subscription's view. Once the difference has been sent, so
// is "viewed" with the id, unless another change has come first.
func (s *Session) SetView(topic string, v *View, id []byte) error {
	return s.refilter(topic, &SubscribeOptions{View: cmp.Or(v, new(View))}, func(sub *subscription) {
		sub.viewer.filter.View, sub.viewer.answer = v, wirefmt.AppendViewed(nil, topic, id)
		if !sub.live() && sub.viewer.reader == nil { // a live reader is first sent the rest of the log
			sub.viewer.takeOver(sub)
		}
	})
}

// SetScope replaces a subscription's scope. From then on it is sent no value outside it.
func (s *Session) SetScope(topic string, scope Scope) error {
	unchanged := false
	s.with(topic, func(sub *subscription) {
		unchanged = sub.viewer == nil && scope == nil || sub.viewer != nil && view.SameScope(sub.viewer.filter.Scope, scope)
	})
	if unchanged {
		return nil
	}
	return s.refilter(topic, &SubscribeOptions{Scope: scope}, func(sub *subscription) {
		if sub.viewer.filter.Scope = scope; sub.viewer.reader == nil {
			sub.viewer.takeOver(sub)
		}
	})
}

// refilter lets edit change a subscription's viewer, if its policy allows such options.
func (s *Session) refilter(topic string, options *SubscribeOptions, edit func(*subscription)) error {
	err := ackproto.Errorf(ackproto.BadRequest, "this socket does not subscribe to %q", topic)
	s.with(topic, func(sub *subscription) {
		if err = sub.topic.rule.policy.checkSubscribe(options); err == nil {
			sub.viewer = cmp.Or(sub.viewer, new(viewer))
			edit(sub)
			sub.viewer.change(sub)
		}
	})
	return err
}

// Unsubscribe ends a subscription, whose last message is "unsubscribed" with
// the reason. That message is sent even if there was no subscription.
func (s *Session) Unsubscribe(topic, reason string) {
	if !s.with(topic, func(sub *subscription) { sub.end(reason) }) {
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

// with calls use with the topic's mutex held, and reports whether the session subscribes to it.
func (s *Session) with(topic string, use func(*subscription)) bool {
	s.mu.Lock()
	i, found := s.placeLocked(topic)
	if !found {
		s.mu.Unlock()
		return false
	}
	sub := s.subscriptions[i]
	s.mu.Unlock()
	sub.topic.lock()
	defer sub.topic.unlock()
	if sub.ended() {
		return false
	}
	use(sub)
	return true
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

package hub

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/view"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// A roster is a session's subscriptions, and how they start, change and end.
type roster struct {
	session *Session

	mu        sync.Mutex
	list      []*subscription // sorted by topic
	viewBytes int             // the Size of all their views
	closed    bool
}

// maxViewBytes bounds the memory of one session's views, whatever the number of its topics.
const maxViewBytes = 16 << 20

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
func (r *roster) Subscribe(ctx context.Context, name string, options SubscribeOptions) error {
	if err := r.checkSubscribe(name, &options); err != nil {
		return err
	}
	t, err := r.session.hub.topics.use(ctx, name)
	if err != nil {
		return err
	}
	defer t.release()
	policy := t.policy()
	if err := policy.checkSubscribe(&options); err != nil { // the rules may have changed
		return err
	}
	sub := &subscription{session: r.session, topic: t, cursor: ended{}, noAcks: options.NoAcks, startedAt: r.session.hub.now(), onEnd: options.Ended}
	sub.acks = acks{reader: sub}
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

func (r *roster) checkSubscribe(topic string, options *SubscribeOptions) error {
	rule, err := r.session.hub.rules.Load().match(topic)
	if err != nil {
		return err
	}
	r.mu.Lock()
	_, subscribed := r.placeLocked(topic)
	count := len(r.list)
	r.mu.Unlock()
	switch err := rule.policy.checkSubscribe(options); {
	case subscribed:
		return ackproto.Errorf(ackproto.AlreadySubscribed, "this socket already subscribes to %q", topic)
	case count >= r.session.hub.limits.Subscriptions:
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
func (r *roster) SetView(topic string, v *View, id []byte) error {
	return r.change(topic, &SubscribeOptions{View: cmp.Or(v, new(View))}, func(sub *subscription) error {
		r.mu.Lock()
		err := r.countViewLocked(sub.filter().View, v)
		if r.mu.Unlock(); err == nil {
			viewerOf(sub).setView(sub, v, wirefmt.AppendViewed(nil, topic, id))
		}
		return err
	})
}

// SetScope replaces a subscription's scope. From then on it is sent no value outside it.
func (r *roster) SetScope(topic string, scope Scope) error {
	return r.change(topic, &SubscribeOptions{Scope: scope}, func(sub *subscription) error {
		if !view.SameScope(sub.filter().Scope, scope) {
			viewerOf(sub).setScope(sub, scope)
		}
		return nil
	})
}

// change lets edit change a subscription, if its policy allows such options.
func (r *roster) change(topic string, options *SubscribeOptions, edit func(*subscription) error) (err error) {
	subscribed := r.with(topic, func(sub *subscription) {
		if err = sub.topic.rule.policy.checkSubscribe(options); err == nil {
			err = edit(sub)
		}
	})
	if !subscribed {
		return ackproto.Errorf(ackproto.BadRequest, "this socket does not subscribe to %q", topic)
	}
	return err
}

// countViewLocked counts a view in place of another, or refuses it. Either may be nil.
func (r *roster) countViewLocked(old, next *View) error {
	total := r.viewBytes - old.Size() + next.Size()
	if total > maxViewBytes {
		return ackproto.Errorf(ackproto.OverLimit, "this socket's views would take over %d MiB: list fewer keys and values, or open another socket", maxViewBytes>>20)
	}
	r.viewBytes = total
	return nil
}

// Unsubscribe ends a subscription, whose last message is "unsubscribed" with
// the reason. That message is sent even if there was no subscription.
func (r *roster) Unsubscribe(topic, reason string) {
	if !r.with(topic, func(sub *subscription) { sub.end(reason) }) {
		r.session.Reply(wirefmt.AppendUnsubscribed(nil, topic, reason))
	}
}

// Ack marks the event seq of a topic, and all sent before it, as processed. It
// reports whether that changed anything.
func (r *roster) Ack(topic string, seq uint64) bool {
	var freed bool
	r.with(topic, func(sub *subscription) { freed = sub.ack(seq) })
	return freed
}

// Topics returns the names of the topics that the session subscribes to.
func (r *roster) Topics() []string {
	var names []string
	for _, sub := range r.all() {
		names = append(names, sub.topic.name)
	}
	return names
}

// Status describes the session's subscriptions, and gives the size of their
// queues. It asks for the acks that would tell a reader's lag next time.
func (r *roster) Status() (subscriptions []SubscriptionStatus, queueBytes int64) {
	subscriptions = []SubscriptionStatus{}
	for _, topic := range r.Topics() {
		r.with(topic, func(sub *subscription) { subscriptions = append(subscriptions, statusOf(sub)) })
	}
	return subscriptions, r.session.waitBytes.Load() + r.session.disconnectBytes.Load()
}

// Subscribed reports whether the session has any subscription.
func (r *roster) Subscribed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.list) > 0
}

func (r *roster) all() []*subscription {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.list)
}

func (r *roster) placeLocked(topic string) (place int, found bool) {
	return slices.BinarySearchFunc(r.list, topic, func(sub *subscription, topic string) int {
		return strings.Compare(sub.topic.name, topic)
	})
}

// with calls use with the topic's mutex held, and reports whether the session subscribes to it.
func (r *roster) with(topic string, use func(*subscription)) bool {
	r.mu.Lock()
	i, found := r.placeLocked(topic)
	if !found {
		r.mu.Unlock()
		return false
	}
	sub := r.list[i]
	r.mu.Unlock()
	sub.topic.lock()
	defer sub.topic.unlock()
	if sub.ended() {
		return false
	}
	use(sub)
	return true
}

func (r *roster) add(sub *subscription) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return ackproto.Errorf(ackproto.Unavailable, "the socket is closing")
	}
	if err := r.countViewLocked(nil, sub.filter().View); err != nil {
		return err
	}
	i, _ := r.placeLocked(sub.topic.name)
	r.list = slices.Insert(r.list, i, sub)
	return nil
}

func (r *roster) remove(sub *subscription) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i, found := r.placeLocked(sub.topic.name); found {
		r.list = slices.Delete(r.list, i, i+1)
		r.viewBytes -= sub.filter().View.Size()
	}
}

// close ends every subscription, and refuses any more.
func (r *roster) close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	for _, sub := range slices.Backward(r.all()) {
		sub.topic.lock()
		sub.end("")
		sub.topic.unlock()
	}
}

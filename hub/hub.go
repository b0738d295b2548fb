package hub

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// Options configure a Hub.
type Options struct {
	// Rules are tried in order. With none, every topic is Disconnect.
	Rules    []Rule
	Limits   Limits
	Store    Store    // nil keeps every topic in memory
	Observer Observer // may be nil
	// Yield, where set, is called at short intervals in a long sweep, to let
	// publishes in. The rest of that sweep then carries them.
	Yield func()
}

// An Observer is told how long things took, under the pattern of the topic's
// rule. It must not block.
type Observer interface {
	AckLatency(rule string, d time.Duration)
	PublisherWait(rule string, d time.Duration)
	CaughtUp(rule string, d time.Duration)
}

type noObserver struct{}

func (noObserver) AckLatency(string, time.Duration)    {}
func (noObserver) PublisherWait(string, time.Duration) {}
func (noObserver) CaughtUp(string, time.Duration)      {}

// A Hub holds topics and their readers. All its methods may overlap.
type Hub struct {
	rules    []*countedRule
	limits   Limits
	store    Store
	observer Observer
	yield    func()
	started  time.Time

	topics     sync.Map // name to *topic
	topicCount atomic.Int64
	retained   atomic.Int64 // bytes charged against Limits.RetainedBytes
	reclaiming chore
	evicting   chore

	sweepers    []*sweeper
	nextSweeper atomic.Uint32

	stopping   atomic.Bool
	appends    sync.WaitGroup // goroutines that call Log.Append
	background sync.WaitGroup // all others
	ctx        context.Context
	cancel     context.CancelFunc
}

// New starts a hub. Close stops it.
func New(options Options) *Hub {
	h := &Hub{
		limits:   options.Limits.WithDefaults(),
		store:    options.Store,
		observer: cmp.Or[Observer](options.Observer, noObserver{}),
		yield:    options.Yield,
		started:  time.Now(),
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	rules := options.Rules
	if len(rules) == 0 {
		rules = []Rule{{Match: "*", Policy: ackproto.Disconnect}}
	}
	for _, rule := range rules {
		rule = rule.WithDefaults()
		h.rules = append(h.rules, &countedRule{Rule: rule, stored: h.store != nil && h.store.Holds(rule)})
	}
	for range runtime.GOMAXPROCS(0) {
		sweeper := &sweeper{hub: h, wakeup: make(chan struct{}, 1)}
		h.sweepers = append(h.sweepers, sweeper)
		h.background.Go(sweeper.run)
	}
	return h
}

// Rule returns the rule that governs a topic, with its defaults filled in.
func (h *Hub) Rule(topic string) (Rule, error) {
	rule, err := h.match(topic)
	if err != nil {
		return Rule{}, err
	}
	return rule.Rule, nil
}

func (h *Hub) match(topic string) (*countedRule, error) {
	if err := ackproto.CheckTopic(topic); err != nil {
		return nil, err
	}
	for _, rule := range h.rules {
		if ackproto.Match(rule.Match, topic) {
			return rule, nil
		}
	}
	return nil, ackproto.Errorf(ackproto.UnknownTopic, "no rule matches the topic %q: check its name, or add a rule under topics", topic)
}

var errStopping = ackproto.Errorf(ackproto.Unavailable, "the gateway is shutting down: try again shortly")

// StopPublishing refuses the requests that are held and all later ones, and
// waits for those that a Store is writing. Readers carry on.
func (h *Hub) StopPublishing() {
	h.stopping.Store(true)
	for t := range h.allTopics() {
		t.mu.Lock()
		for len(t.held) > 0 {
			t.refuseLocked(t.held[0], errStopping)
		}
		t.mu.Unlock()
	}
	h.appends.Wait()
}

// Close stops the hub and waits for its goroutines. Close its sessions first.
func (h *Hub) Close() {
	h.StopPublishing()
	h.cancel()
	for t := range h.allTopics() {
		t.forgetIf(func() bool { return true })
	}
	h.background.Wait()
}

// now is the monotonic clock that all deadlines use.
func (h *Hub) now() time.Duration { return time.Since(h.started) }

func (h *Hub) allTopics() iter.Seq[*topic] {
	return func(yield func(*topic) bool) {
		h.topics.Range(func(_, t any) bool { return yield(t.(*topic)) })
	}
}

// withTopic calls use with the named topic locked, creating it if need be.
func (h *Hub) withTopic(ctx context.Context, name string, use func(*topic) error) error {
	for {
		t, err := h.findTopic(name)
		if err != nil {
			return err
		}
		if t.stored != nil {
			if err := t.attach(ctx); err != nil {
				return err
			}
		}
		t.mu.Lock()
		forgotten := t.forgotten
		if !forgotten {
			t.usedAt = h.now()
			err = use(t)
		}
		t.mu.Unlock()
		if !forgotten {
			return err
		}
		runtime.Gosched() // it is about to leave the map
	}
}

func (h *Hub) findTopic(name string) (*topic, error) {
	if t, ok := h.topics.Load(name); ok {
		return t.(*topic), nil
	}
	rule, err := h.match(name)
	if err != nil {
		return nil, err
	}
	if h.ctx.Err() != nil {
		return nil, errStopping
	}
	full := func() bool { return h.topicCount.Load() >= int64(h.limits.Topics) }
	if full() && !h.evicting.run(h.now, full, h.evictIdleTopics) {
		return nil, ackproto.Errorf(ackproto.OverLimit, "the gateway holds %d topics, which is its limit: use fewer, or raise limits.topics", h.limits.Topics)
	}
	found, existed := h.topics.LoadOrStore(name, newTopic(h, name, rule))
	t := found.(*topic)
	if !existed {
		h.topicCount.Add(1)
		t.mu.Lock()
		t.wakeByLocked(h.now() + t.lifetime())
		t.mu.Unlock()
	}
	return t, nil
}

// evictIdleTopics forgets the empty topics that have been unused the longest,
// up to a tenth of the limit.
func (h *Hub) evictIdleTopics() {
	var idle []ranked
	for t := range h.allTopics() {
		t.mu.Lock()
		if t.idleLocked() {
			idle = append(idle, ranked{t, int64(t.usedAt)})
		}
		t.mu.Unlock()
	}
	slices.SortFunc(idle, byRank)
	for _, r := range idle[:min(len(idle), h.limits.Topics/10+1)] {
		r.topic.forgetIf(r.topic.idleLocked)
	}
}

package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/storage"
)

// Config says where topics are stored.
type Config = storage.Config

// A Store is a hub.Store and, when Shared, a bridge.Cluster. Its methods may overlap.
type Store struct {
	*client
	config     Config
	rules      []hub.Rule
	logger     *slog.Logger
	namespace  string
	shared     bool
	embedded   *embedded // nil when shared
	generation string
	node       uint32
	writes     atomic.Uint32

	saveFoldAfter time.Duration // how long keyed state is folded from a log before it is saved

	log, state, feeds stream
	consumers         consumers
	space             space
	health            health
	arrivals          arrivals
	laps              laps
	tending           *semaphore.Weighted

	mu     sync.Mutex // taken after a topicLog's
	logs   map[string]*topicLog
	listed map[string]link
	closed bool

	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// startTimeout is how long Open waits for a cluster to choose its leaders.
const startTimeout = 30 * time.Second

// Open starts or joins the store for a gateway with the given rules. Close must follow.
func Open(config Config, rules []hub.Rule, logger *slog.Logger) (*Store, error) {
	s := &Store{
		config: config, rules: rules, logger: logger, shared: config.URL != "", namespace: "spillway",
		node:          rand.Uint32(), //nolint:gosec // it only tells nodes apart
		saveFoldAfter: 3 * time.Second,
		tending:       semaphore.NewWeighted(4), logs: map[string]*topicLog{}, listed: map[string]link{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if err := s.start(); err != nil {
		s.Close()
		if s.shared {
			return nil, fmt.Errorf("NATS: %w", err)
		}
		return nil, fmt.Errorf("data directory %s: %w", config.Dir(), err)
	}
	return s, nil
}

func (s *Store) start() (err error) {
	s.health.probeNow = make(chan struct{}, 1)
	if s.shared {
		s.namespace = cmp.Or(s.config.Namespace, s.namespace)
	} else if s.embedded, err = startEmbedded(s.config.Dir(), s.logger); err != nil {
		return err
	}
	if s.client, err = s.connect(); err != nil {
		return err
	}
	named := func(name string) stream { return stream{strings.ToUpper(s.namespace) + "_" + name, s.client} }
	s.log, s.state, s.feeds = named("LOG"), named("STATE"), named("FEEDS")
	s.consumers.init(s, named("CONSUMERS"))
	s.space = space{limit: s.config.MaxBytes, disk: s.embedded}

	ctx, cancel := context.WithTimeout(s.ctx, startTimeout)
	defer cancel()
	if s.generation, err = s.provision(ctx); err != nil {
		return err
	}
	if s.shared {
		if err := s.listen(); err != nil {
			return err
		}
	}
	lastSeq, err := s.probe(ctx)
	for ; err != nil; lastSeq, err = s.probe(ctx) {
		if pause(ctx, retryPause) != nil {
			return err
		}
	}
	s.laps.endAt(lastSeq)
	if err := s.checkOrphans(s.ctx, s.config.Discard); err != nil {
		return err
	}
	s.spawn(s.watch)
	s.spawn(s.runJanitor)
	return nil
}

// Close stores what consumers have acked, and stops. Close the hub first.
func (s *Store) Close() {
	s.consumers.flush()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.cancel()
	s.background.Wait()
	if s.client != nil {
		s.conn.Close()
	}
	if s.embedded != nil {
		s.embedded.stop()
	}
}

// spawn runs work in the background, unless the store is closing.
func (s *Store) spawn(work func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.background.Go(func() { work(s.ctx) })
	}
}

// Shared reports whether other gateways may use the same store.
func (s *Store) Shared() bool { return s.shared }

// Holds implements hub.Store.
func (s *Store) Holds(rule hub.Rule) bool { return s.shared || rule.Durable }

func (s *Store) ruleOf(topic string) (rule hub.Rule, held bool) {
	rule, found := hub.FindRule(s.rules, topic)
	return rule, found && s.Holds(rule)
}

// Open implements hub.Store.
func (s *Store) Open(ctx context.Context, topic string, rule hub.Rule, follower hub.Follower) (hub.Log, error) {
	l := s.newLog(topic, rule, follower)
	s.mu.Lock()
	s.logs[topic] = l // first, so that no record goes unnoticed
	s.mu.Unlock()
	if err := l.sync(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (s *Store) detach(l *topicLog) {
	s.noteTip(l.topic, l.current(), false)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logs[l.topic] == l {
		delete(s.logs, l.topic)
	}
}

func (s *Store) opened(topic string) *topicLog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs[topic]
}

func (s *Store) allOpen() []*topicLog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.logs))
}

// subject names something of a topic. The topic is one token, whatever dots it has.
func (s *Store) subject(kind, topic string) string {
	return s.namespace + "." + kind + "." + strings.ReplaceAll(topic, ".", "/")
}

// topicOf is the reverse of subject, for a kind of one token.
func (s *Store) topicOf(subject string) string {
	_, rest, _ := strings.Cut(strings.TrimPrefix(subject, s.namespace+"."), ".")
	token, _, _ := strings.Cut(rest, ".")
	return strings.ReplaceAll(token, "/", ".")
}

func (s *Store) chainOf(topic string) chain {
	return chain{stream: s.log, prefix: s.subject("log", topic) + ".", landmarks: new(landmarks)}
}

func (s *Store) snapshotsOf(topic string) chain {
	return chain{stream: s.state, prefix: s.subject("state.snapshot", topic) + ".", landmarks: new(landmarks)}
}

// nextWriter returns a number that names one attempt of this node at a write.
func (s *Store) nextWriter() uint64 { return uint64(s.node)<<32 | uint64(s.writes.Add(1)) }

func (s *Store) wrote(l link) bool { return l.writer>>32 == uint64(s.node) }

// answersFor reports whether a topic's upkeep falls to this node: among many,
// that is the one that wrote last.
func (s *Store) answersFor(tip link) bool { return !s.shared || s.wrote(tip) }

// explain makes an error fit for a client.
func explain(err error) error {
	if _, refusal := errors.AsType[*ackproto.Error](err); refusal || err == nil {
		return err
	}
	return ackproto.Errorf(ackproto.Unavailable, "the store failed (%v): try again, with the same idempotency key if this was a publish", err)
}

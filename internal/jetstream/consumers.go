package jetstream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/storage"
)

// A consumerRecord is the one message that a named consumer has in its stream.
type consumerRecord struct {
	Topic   string `json:"topic"`
	Subject string `json:"subject"`
	Name    string `json:"name"`
	Claim   uint64 `json:"claim"` // only its holder may move the position
	Epoch   string `json:"epoch"` // without the generation: a backup holds positions that suit it
	Seq     uint64 `json:"seq"`
}

// consumers holds this node's claims.
type consumers struct {
	store  *Store
	stream stream

	claiming [64]sync.Mutex // by key; held across I/O
	creating sync.Mutex     // held while the limit is checked and used

	mu     sync.Mutex
	claims map[string]*claim // by key; a released one stays until it is saved
}

func (c *consumers) init(store *Store, in stream) {
	c.store, c.stream, c.claims = store, in, map[string]*claim{}
}

func (c *consumers) noticeSubject() string { return c.store.namespace + ".claimed" }

// lock returns a consumer's NATS subject, and keeps other changes to it out.
func (c *consumers) lock(topic, subject, name string) (key string, unlock func()) {
	digest := sha256.Sum256(appendText(appendText(nil, subject), name))
	mu := &c.claiming[(int(digest[0])+len(topic)+int(topic[len(topic)-1]))%len(c.claiming)]
	mu.Lock()
	return c.store.subject("consumer", topic) + "." + hex.EncodeToString(digest[:16]), mu.Unlock
}

// read returns a consumer's record and its revision, which is 0 if there is none.
func (c *consumers) read(ctx context.Context, key string) (record consumerRecord, revision uint64, err error) {
	m, err := c.stream.last(ctx, key)
	if err == nil && m.seq != 0 {
		err = json.Unmarshal(m.data, &record)
	}
	return record, m.seq, err
}

func (c *consumers) write(ctx context.Context, key string, record consumerRecord, revision uint64) (uint64, error) {
	data, err := json.Marshal(record)
	if err != nil {
		return 0, err
	}
	return c.stream.putAfter(ctx, key, data, key, revision)
}

func (c *consumers) held(key string) *claim {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.claims[key]
}

func (l *topicLog) Claim(ctx context.Context, subject, name string, replaced func()) (hub.Consumer, error) {
	c := &l.store.consumers
	if err := l.store.Ready(); err != nil {
		return nil, err
	}
	key, unlock := c.lock(l.topic, subject, name)
	defer unlock()
	var former consumerRecord // may be ahead of what is stored
	if old := c.held(key); old != nil {
		former = old.void()
	}
	taken := &claim{consumers: c, key: key, replaced: replaced, hurry: make(chan struct{}, 1)}
	taken.record = consumerRecord{Topic: l.topic, Subject: subject, Name: name, Claim: l.store.nextWriter()}
	for err := c.take(ctx, taken, former); err != nil; err = c.take(ctx, taken, former) {
		if _, refused := errors.AsType[*ackproto.Error](err); refused || pause(ctx, retryPause/10) != nil {
			return nil, explain(err)
		}
	}
	if taken.record.Epoch != "" {
		taken.start = ackproto.Position{Epoch: taken.record.Epoch + l.store.generation, Seq: taken.record.Seq}
	}
	c.mu.Lock()
	c.claims[key] = taken
	c.mu.Unlock()
	c.announce(key)
	if l.store.shared {
		c.verify(key) // another node's word may have come before there was a claim to hear it
	}
	return taken, nil
}

func (c *consumers) take(ctx context.Context, taken *claim, former consumerRecord) error {
	stored, revision, err := c.read(ctx, taken.key)
	if err != nil {
		return err
	}
	if revision == 0 {
		c.creating.Lock()
		defer c.creating.Unlock()
		if err := c.checkLimit(ctx); err != nil {
			return err
		}
	} else if stored.Claim == former.Claim {
		stored = former
	}
	taken.record.Epoch, taken.record.Seq = stored.Epoch, stored.Seq
	taken.revision, err = c.write(ctx, taken.key, taken.record, revision)
	return err
}

func (c *consumers) checkLimit(ctx context.Context) error {
	info, err := c.stream.info(ctx)
	if limit := cmp.Or(c.store.config.MaxConsumers, 10_000); err == nil && info.State.Msgs >= uint64(limit) {
		return ackproto.Errorf(ackproto.OverLimit, "there are %d named consumers, which is the limit: delete some, or raise store.max_consumers", limit)
	}
	return err
}

// announce has other nodes check their claim. If it gets lost, they find out
// when they next save or reconnect.
func (c *consumers) announce(key string) {
	if c.store.shared {
		_ = c.store.conn.Publish(c.noticeSubject(), []byte(key))
	}
}

// verify voids this node's claim on a consumer if the store no longer shows it.
func (c *consumers) verify(key string) {
	held := c.held(key)
	if held == nil {
		return
	}
	c.store.spawn(func(ctx context.Context) {
		for held.verify(ctx) != nil && c.held(key) == held && pause(ctx, 5*retryPause) == nil {
			continue
		}
	})
}

func (c *consumers) all() []*claim {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.claims))
}

func (c *consumers) verifyAll() {
	for _, held := range c.all() {
		c.verify(held.key)
	}
}

// flushTimeout is how long a stopping gateway tries to store positions.
const flushTimeout = 5 * time.Second

func (c *consumers) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	var failure error
	for _, held := range c.all() {
		failure = cmp.Or(held.save(ctx), failure)
	}
	if failure != nil {
		c.store.logger.Warn("some consumers' positions were not stored, so they will get events again", "error", failure)
	}
}

// Consumers lists the named consumers of all nodes, sorted.
func (s *Store) Consumers(ctx context.Context) ([]storage.ConsumerStatus, error) {
	records, topics := map[string]consumerRecord{}, map[string]bool{}
	err := s.consumers.stream.each(ctx, s.namespace+".consumer.>", 1, func(m message) error {
		var record consumerRecord
		err := json.Unmarshal(m.data, &record)
		records[m.subject], topics[record.Topic] = record, true
		return err
	})
	if err != nil {
		return nil, explain(err)
	}
	heads, err := s.headsOf(ctx, slices.Collect(maps.Keys(topics)))
	statuses := make([]storage.ConsumerStatus, 0, len(records))
	for _, r := range records {
		head := heads[r.Topic]
		if head.Epoch != r.Epoch+s.generation {
			r.Seq = 0
		}
		statuses = append(statuses, storage.ConsumerStatus{r.Topic, r.Subject, r.Name, r.Seq, head.Seq - min(r.Seq, head.Seq)})
	}
	slices.SortFunc(statuses, func(a, b storage.ConsumerStatus) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), strings.Compare(a.Name, b.Name), strings.Compare(a.Subject, b.Subject))
	})
	return statuses, explain(err)
}

// DeleteConsumer forgets a named consumer's position, and ends its subscription.
func (s *Store) DeleteConsumer(ctx context.Context, topic, subject, name string) error {
	if err := cmp.Or(ackproto.CheckTopic(topic), ackproto.CheckConsumer(name), s.Ready()); err != nil {
		return err
	}
	c := &s.consumers
	key, unlock := c.lock(topic, subject, name)
	defer unlock()
	if _, revision, err := c.read(ctx, key); err != nil {
		return explain(err)
	} else if revision == 0 {
		return ackproto.Errorf(ackproto.NotFound, "the topic %q has no consumer %q for the subject %q", topic, name, subject)
	}
	if err := c.stream.purge(ctx, key, everything); err != nil {
		return explain(err)
	}
	if held := c.held(key); held != nil {
		held.void()
	}
	c.announce(key)
	return nil
}

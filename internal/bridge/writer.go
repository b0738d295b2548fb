package bridge

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/hub"
)

// A writer publishes the difference between a feed's replies and its topic.
type writer struct {
	name      string
	topic     *hub.Source
	listed    map[string]bool // keys that a bulk reply cannot delete
	yieldFor  time.Duration   // how long a push keeps the feed off a key; 0 without fill_gaps
	adoptAt   time.Duration   // the age at which the feed saves a pushed key from its ttl; 0 without one
	batchSize int

	published atomic.Uint64
}

func newWriter(f Feed, topic *hub.Source, rule hub.Rule) *writer {
	w := &writer{name: f.Name, topic: topic, listed: map[string]bool{}, batchSize: math.MaxInt}
	for _, key := range f.Keys {
		w.listed[key] = true
	}
	if f.FillGaps {
		w.yieldFor = f.Interval
	}
	if rule.TTL > 0 {
		w.adoptAt = max(rule.TTL-2*f.Interval, f.Interval)
	}
	if rule.Policy != ackproto.Latest {
		w.batchSize = rule.Queue // the topic would refuse more, on every poll
	}
	return w
}

// isStreamed reports whether fill_gaps leaves a key to its publisher.
func (w *writer) isStreamed(key string) bool {
	if w.yieldFor == 0 {
		return false
	}
	last, _ := w.topic.Lookup(key) // a delete counts as a push too
	return last.Seq != 0 && last.Source == "" && time.Since(time.UnixMilli(last.TS)) < w.yieldFor
}

// isExpiring reports whether the ttl may end a pushed key before the poll after next.
func (w *writer) isExpiring(held hub.Keyed) bool {
	return w.adoptAt > 0 && held.Source == "" && time.Since(time.UnixMilli(held.TS)) >= w.adoptAt
}

// apply publishes what is new in the reply for one key or, if key is empty, in
// a bulk reply.
func (w *writer) apply(ctx context.Context, key string, f fetched) error {
	stale := make([]bool, len(f.Records)) // no news to the topic
	var upkeep []ackproto.Event           // deletes and adoptions
	next := 0
	compare := func(held hub.Keyed) {
		// Most sources keep their order, and then no key needs looking up.
		i, found := next, next < len(f.Records) && f.Records[next].Key == held.Key
		if !found {
			i, found = f.Find(held.Key)
		}
		if found {
			next = i + 1
			stale[i] = !f.Supersedes(f.Records[i].Data, held.Data)
			if stale[i] && w.isExpiring(held) { // the source vouches for it, so it becomes the feed's
				upkeep = append(upkeep, ackproto.Event{Key: held.Key, Data: held.Data})
			}
		} else if held.Source == w.name && !w.listed[held.Key] {
			upkeep = append(upkeep, ackproto.Event{Key: held.Key, Delete: true})
		}
	}
	if key == "" {
		w.topic.Each(compare)
	} else if held, ok := w.topic.Lookup(key); ok {
		compare(held)
	}
	events, err := w.updates(f.Records, stale)
	if err != nil {
		return err
	}
	return w.publish(ctx, append(events, upkeep...), f.head)
}

func (w *writer) updates(records []httpsource.Record, stale []bool) ([]ackproto.Event, error) {
	count := 0
	for _, isStale := range stale {
		if !isStale {
			count++
		}
	}
	events := make([]ackproto.Event, 0, count)
	for i, record := range records {
		if stale[i] || w.isStreamed(record.Key) {
			continue
		}
		if len(record.Key) > ackproto.MaxKey {
			return nil, fmt.Errorf("a record's key has %d bytes; the limit is %d", len(record.Key), ackproto.MaxKey)
		}
		// The topic keeps the key, which must not keep the whole reply alive.
		events = append(events, ackproto.Event{Key: strings.Clone(record.Key), Data: record.Data})
	}
	return events, nil
}

// withdraw deletes a key's value, unless someone else wrote it.
func (w *writer) withdraw(ctx context.Context, key string) error {
	head := w.topic.Seq()
	if held, ok := w.topic.Lookup(key); !ok || held.Source != w.name {
		return nil
	}
	return w.publish(ctx, []ackproto.Event{{Key: key, Delete: true}}, head)
}

// publish leaves out the keys that were pushed after head.
func (w *writer) publish(ctx context.Context, events []ackproto.Event, head uint64) error {
	for batch := range slices.Chunk(events, w.batchSize) {
		if err := w.topic.Publish(ctx, batch, head); err != nil {
			return fmt.Errorf("publishing: %w", err)
		}
		w.published.Add(uint64(len(batch)))
	}
	return nil
}

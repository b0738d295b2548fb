package bridge

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// A writer publishes the difference between a feed's replies and its topic.
type writer struct {
	name     string
	topic    *hub.Source
	rule     func() hub.Rule // asked each time, since a reload may change it
	listed   map[string]bool // keys that a bulk reply cannot delete
	interval time.Duration
	fillGaps bool

	published atomic.Uint64
}

func newWriter(f Feed, h *hub.Hub) *writer {
	w := &writer{name: f.Name, listed: map[string]bool{}, interval: f.Interval, fillGaps: f.FillGaps}
	w.rule = func() hub.Rule {
		rule, _ := h.Rule(f.Topic) // without one, the publish fails
		return rule
	}
	for _, key := range f.Keys {
		w.listed[key] = true
	}
	return w
}

// isStreamed reports whether fill_gaps leaves a key to its publisher.
func (w *writer) isStreamed(key string) bool {
	if !w.fillGaps {
		return false
	}
	last, _ := w.topic.Lookup(key) // a delete counts as a push too
	return last.Seq != 0 && last.Source == "" && time.Since(time.UnixMilli(last.TS)) < w.interval
}

// apply publishes what is new in the reply for one key or, if key is empty, in a
// bulk reply, and brings past up to date. rewound is as in diff.
func (w *writer) apply(ctx context.Context, key string, f fetched, past *history, rewound bool) (tally, error) {
	d := diff{
		writer: w, reply: f, now: time.Now(), rewound: rewound,
		verdicts: make([]verdict, len(f.Records)), earlier: past.setbacks, setbacks: map[string]setback{},
	}
	if ttl := w.rule().TTL; ttl > 0 {
		d.adoptAt = max(ttl-2*w.interval, w.interval)
	}
	if key == "" {
		w.topic.Each(d.compare)
	} else if held, ok := w.topic.Lookup(key); ok {
		d.compare(held)
	}
	if key == "" || past.setbacks == nil {
		past.setbacks = d.setbacks
	} else {
		delete(past.setbacks, key)
		maps.Copy(past.setbacks, d.setbacks)
	}
	if d.isOlder() {
		return tally{older: true}, nil
	}
	events, added, err := w.updates(&d)
	if err != nil {
		return tally{}, err
	}
	did := tally{added: added, updated: d.updated, absent: len(d.absent)}
	for _, held := range d.absent {
		if past.absences[held.Key] == 0 {
			did.vanished++
		}
	}
	var deletes []ackproto.Event
	deletes, past.absences = d.deletes(past.absences)
	return did, w.publish(ctx, append(append(events, d.adoptions...), deletes...), f.head)
}

func (w *writer) updates(d *diff) (events []ackproto.Event, added int, err error) {
	count := len(d.adoptions) + len(d.absent)
	for _, v := range d.verdicts {
		if v != noNews {
			count++
		}
	}
	events = make([]ackproto.Event, 0, count)
	for i, record := range d.reply.Records {
		if d.verdicts[i] == noNews || w.isStreamed(record.Key) {
			continue
		}
		if len(record.Key) > ackproto.MaxKey {
			return nil, 0, fmt.Errorf("a record's key has %d bytes; the limit is %d", len(record.Key), ackproto.MaxKey)
		}
		if d.verdicts[i] == newKey {
			added++
		}
		// The topic keeps the key, which must not keep the whole reply alive.
		events = append(events, ackproto.Event{Key: strings.Clone(record.Key), Data: record.Data})
	}
	return events, added, nil
}

// withdraw deletes a key's value, unless someone else wrote it.
func (w *writer) withdraw(ctx context.Context, key string) error {
	head := w.topic.Seq()
	if held, ok := w.topic.Lookup(key); !ok || held.Source != w.name {
		return nil
	}
	return w.publish(ctx, []ackproto.Event{{Key: key, Delete: true}}, head)
}

// withdrawAll deletes all that the feed wrote to a latest topic. In a log, such
// deletes would pass for the source's own.
func (w *writer) withdrawAll(ctx context.Context) error {
	if w.rule().Policy != ackproto.Latest {
		return nil
	}
	head := w.topic.Seq()
	var deletes []ackproto.Event
	w.topic.Each(func(held hub.Keyed) {
		if held.Source == w.name {
			deletes = append(deletes, ackproto.Event{Key: held.Key, Delete: true})
		}
	})
	return w.publish(ctx, deletes, head)
}

// publish leaves out the keys that were pushed after head.
func (w *writer) publish(ctx context.Context, events []ackproto.Event, head uint64) error {
	batchSize := math.MaxInt
	if rule := w.rule(); rule.Policy != ackproto.Latest && rule.Queue > 0 {
		batchSize = rule.Queue // the topic would refuse more, on every poll
	}
	for batch := range slices.Chunk(events, batchSize) {
		if err := w.topic.Publish(ctx, batch, head); err != nil {
			return fmt.Errorf("publishing: %w", err)
		}
		w.published.Add(uint64(len(batch)))
	}
	return nil
}

// Package bridge turns polled HTTP sources into topics.
//
// Each reply is compared with the topic's own state, never with a memory of
// earlier replies. Pushed events, a failed publish, a restart and a takeover by
// another node therefore all need no special case.
package bridge

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/spillway-gateway/spillway/hub"
)

// Options configure a Bridge.
type Options struct {
	Feeds   []Feed
	Logger  *slog.Logger // defaults to slog.Default
	Cluster Cluster      // nil polls every feed on this node
}

// A Bridge runs a gateway's feeds. Its methods may overlap.
type Bridge struct {
	runners []*runner
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start begins polling. From its return, subscribers are told each feed's state.
func Start(h *hub.Hub, options Options) (*Bridge, error) {
	b := new(Bridge)
	for _, f := range options.Feeds {
		r, err := newRunner(h, f, cmp.Or(options.Logger, slog.Default()))
		if err != nil {
			return nil, fmt.Errorf("feed %s: %w", f.Name, err)
		}
		b.runners = append(b.runners, r)
	}
	var ctx context.Context
	ctx, b.cancel = context.WithCancel(context.Background())
	for _, r := range b.runners {
		if options.Cluster == nil {
			b.running.Go(func() { r.poll(ctx) })
			continue
		}
		b.running.Go(func() { options.Cluster.Lead(ctx, r.Name, r.poll) })
		b.running.Go(func() { options.Cluster.Watch(ctx, r.Name, r.receive) })
		b.running.Go(func() { r.keepInformed(ctx, options.Cluster) })
	}
	return b, nil
}

// Stop ends polling. Nothing is published after it returns.
func (b *Bridge) Stop() {
	b.cancel()
	b.running.Wait()
}

// Statuses reports every feed, in the order of Options.Feeds. It waits for
// neither a source nor a topic.
func (b *Bridge) Statuses() []Status { return b.statuses(maxListBytes) }

// Summaries is Statuses without the lists of keys, which are costly to make.
func (b *Bridge) Summaries() []Status { return b.statuses(0) }

func (b *Bridge) statuses(listBytes int) []Status {
	statuses := make([]Status, len(b.runners))
	for i, r := range b.runners {
		statuses[i] = r.status(listBytes)
	}
	return statuses
}

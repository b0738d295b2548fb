package bridge

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/feed"
	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/hub"
)

// A runner is one feed on one node, whether or not this node polls it.
type runner struct {
	Feed
	source *httpsource.Source
	topic  *hub.Source
	writer *writer
	logger *slog.Logger

	stateChanged chan struct{} // wakes keepInformed

	mu     sync.Mutex            // taken before the topic's lock; never held across a publish
	poller *feed.Poller[fetched] // nil while this node does not poll
	known  Status                // all but what poller knows; State is what subscribers were told
	heard  time.Time             // when known was last brought up to date by any node
}

// fetched is a reply, with the topic's head from before it was requested.
type fetched struct {
	*httpsource.Reply
	head uint64
}

func newRunner(h *hub.Hub, f Feed, logger *slog.Logger) (*runner, error) {
	f.Interval = cmp.Or(f.Interval, DefaultInterval)
	source, err := httpsource.New(f.Source)
	if err != nil {
		return nil, err
	}
	rule, err := h.Rule(f.Topic)
	if err != nil {
		return nil, err
	}
	topic, err := h.Source(f.Topic, f.Name)
	if err != nil {
		return nil, err
	}
	r := &runner{
		Feed: f, source: source, topic: topic, writer: newWriter(f, topic, rule),
		logger:       logger.With("feed", f.Name),
		stateChanged: make(chan struct{}, 1),
		known:        Status{Name: f.Name, Topic: f.Topic},
		heard:        time.Now(),
	}
	if _, err := r.newPoller(time.Time{}); err != nil {
		return nil, err
	}
	r.onState(feed.Status{State: feed.Starting})
	return r, nil
}

func (r *runner) newPoller(lastSuccess time.Time) (*feed.Poller[fetched], error) {
	return feed.New(feed.Config[fetched]{
		PerKey: r.Source.PerKey(), Keys: r.Keys,
		Interval: r.Interval, Timeout: r.Timeout, SilentAfter: r.SilentAfter, LastSuccess: lastSuccess,
		Fetch: func(ctx context.Context, key string) (fetched, error) {
			head := r.topic.Seq()
			reply, err := r.source.Fetch(ctx, key)
			return fetched{reply, head}, err
		},
		Deliver:   r.deliver,
		KeysOf:    func(f fetched) []string { return f.Keys() },
		Streamed:  r.writer.isStreamed,
		Withdraw:  r.writer.withdraw,
		OnState:   r.onState,
		OnRefused: func(_ string, err error) { r.logger.Info("key refused", "error", err) },
		Logger:    r.logger,
	})
}

// poll runs a poller until ctx ends. Subscribers keep the state they were last
// told until it has one of its own, so a takeover sends no notice.
func (r *runner) poll(ctx context.Context) {
	defer r.source.Close()
	r.mu.Lock()
	poller, _ := r.newPoller(r.known.lastSuccess()) // newRunner has tried these settings
	r.poller = poller
	r.mu.Unlock()

	poller.Run(ctx)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.known.update(poller, true)
	r.poller, r.heard = nil, time.Now()
}

func (r *runner) deliver(ctx context.Context, key string, f fetched) error {
	if err := r.writer.apply(ctx, key, f); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known.Keyless, r.known.Duplicates = f.Keyless, f.Duplicates
	return nil
}

func (r *runner) onState(status feed.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !status.LastSuccess.IsZero() {
		r.known.LastSuccess = status.LastSuccess.UnixMilli()
	}
	r.setStateLocked(status.State)
}

// setStateLocked tells subscribers of a change, and of nothing else.
func (r *runner) setStateLocked(state feed.State) {
	if state == r.known.State {
		return
	}
	r.known.State = state
	r.topic.Notify(r.known.notice())
	select {
	case r.stateChanged <- struct{}{}:
	default:
	}
}

// status reports the feed with each list of keys cut at listBytes.
func (r *runner) status(listBytes int) Status {
	r.mu.Lock()
	status, poller := r.known, r.poller
	r.mu.Unlock()
	if poller != nil {
		status.update(poller, listBytes > 0)
	}
	status.NotCovered, status.Refused = clip(status.NotCovered, listBytes), clip(status.Refused, listBytes)
	status.Published = r.writer.published.Load()
	return status
}

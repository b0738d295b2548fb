package bridge

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spillway-gateway/spillway/feed"
)

// A Cluster lets the nodes that share a topic take turns at polling its feed.
// On each of them the topic must know which feed last wrote each key.
type Cluster interface {
	// Lead calls poll each time this node gains the feed's lease, with a context
	// that ends when the lease is lost, and waits for it to return. When ctx
	// ends, Lead gives the lease up and returns.
	Lead(ctx context.Context, feed string, poll func(context.Context))
	// Share stores the feed's status for every node.
	Share(ctx context.Context, feed string, status []byte) error
	// Watch calls receive with the stored status, if there is one, and with each
	// later one, until ctx ends. This node's own may be among them.
	Watch(ctx context.Context, feed string, receive func(status []byte))
}

const (
	// shareEvery is how often the polling node shares its status, besides at
	// each change of state.
	shareEvery = 2 * time.Second
	// abandonedAfter is how long the other nodes believe a status, at least.
	abandonedAfter = 30 * time.Second
	// maxSharedListBytes keeps a status well within one message.
	maxSharedListBytes = 64 << 10
)

// keepInformed shares the feed's status while this node polls, and otherwise
// notices when no node does.
func (r *runner) keepInformed(ctx context.Context, cluster Cluster) {
	ticker := time.NewTicker(shareEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-r.stateChanged:
		case <-ctx.Done():
			return
		}
		if polling := r.checkAbandoned(); polling {
			if err := r.share(ctx, cluster); err != nil {
				r.logger.Debug("sharing the feed's status failed", "error", err)
			}
		}
	}
}

func (r *runner) share(ctx context.Context, cluster Cluster) error {
	encoded, err := json.Marshal(r.status(maxSharedListBytes))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, shareEvery)
	defer cancel()
	return cluster.Share(ctx, r.Name, encoded)
}

// checkAbandoned makes the feed silent if no node has spoken for it for too
// long. It reports whether this node polls.
func (r *runner) checkAbandoned() (polling bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.poller != nil {
		return true
	}
	if r.known.State != feed.Silent && time.Since(r.heard) > max(abandonedAfter, r.SilentAfter, 3*r.Interval) {
		r.logger.Warn("feed is silent", "error", errAbandoned)
		r.known.LastError, r.known.LastErrorAt = errAbandoned, time.Now().UnixMilli()
		r.known.Covered, r.known.NotCoveredCount = 0, r.known.NotCoveredCount+r.known.Covered
		r.announceLocked(feed.Silent)
	}
	return false
}

const errAbandoned = "no node is known to be polling this feed"

// receive adopts the status of the node that polls.
func (r *runner) receive(encoded []byte) {
	var shared Status
	if err := json.Unmarshal(encoded, &shared); err != nil {
		r.logger.Warn("another node shared an unreadable status", "error", err)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.poller != nil {
		return
	}
	state := shared.State
	shared.Name, shared.Topic, shared.State, shared.Polls = r.Name, r.Topic, r.known.State, r.known.Polls
	shared.Pending = shared.Pending && r.known.Pending // a node that has just started knows less
	r.known, r.heard = shared, time.Now()
	if state != feed.Starting {
		r.announceLocked(state)
	}
}

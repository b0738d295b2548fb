package hub

import (
	"cmp"
	"context"
	"slices"

	"github.com/spillway-gateway/spillway/ackproto"
)

// This file is for what other nodes have written and this one may not know yet.

// syncIfAhead makes sure that a position is unknown to the Store, and not just
// to this node, before its reader is told that it cannot be continued.
func (h *Hub) syncIfAhead(ctx context.Context, name string, since *ackproto.Position) error {
	if h.store == nil || since == nil || since.Epoch == "" {
		return nil
	}
	return h.syncIf(ctx, name, func(t *topic) bool {
		return !t.latest() && (since.Epoch != t.epoch || since.Seq > t.log.head)
	})
}

// refresh lets a read see what any node has acknowledged. While the Store is
// unreachable, the read gets what this node has.
func (h *Hub) refresh(ctx context.Context, name string) {
	if h.store != nil {
		ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
		defer cancel()
		_ = h.syncIf(ctx, name, func(*topic) bool { return true })
	}
}

func (h *Hub) syncIf(ctx context.Context, name string, neededLocked func(*topic) bool) error {
	var stored Log
	err := h.withTopic(ctx, name, func(t *topic) error {
		if t.stored != nil && neededLocked(t) {
			stored = t.stored.log
		}
		return nil
	})
	if stored == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return stored.Sync(ctx)
}

// AllTopics is Topics, with those of the Store that are not open here. If the
// Store cannot be reached, it lists the open ones.
func (h *Hub) AllTopics(ctx context.Context) []TopicStatus {
	statuses := h.Topics()
	if h.store == nil {
		return statuses
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	heads, err := h.store.Describe(ctx)
	if err != nil {
		return statuses
	}
	for _, open := range statuses {
		delete(heads, open.Name)
	}
	for name, head := range heads {
		if rule, err := h.match(name); err == nil && rule.stored {
			statuses = append(statuses, TopicStatus{
				Name: name, Rule: rule.Match, Policy: rule.Policy, Durable: rule.Durable, Epoch: head.Head.Epoch, Seq: head.Head.Seq,
			})
		}
	}
	slices.SortFunc(statuses, func(a, b TopicStatus) int { return cmp.Compare(a.Name, b.Name) })
	return statuses
}

package hub

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A countedRule is a rule and the totals of its topics.
type countedRule struct {
	Rule
	stored bool

	published, offered                           atomic.Uint64
	acked, sent, skipped, abandoned, unconfirmed atomic.Uint64
}

// RuleCounts are the totals of one rule's topics. Once their subscriptions have
// ended, Offered is the sum of the Outcomes.
type RuleCounts struct {
	Rule               string
	Published, Offered uint64
	Outcomes           map[string]uint64
}

// Counts returns the totals of each rule, in the order of the rules.
func (h *Hub) Counts() []RuleCounts {
	counts := make([]RuleCounts, len(h.rules))
	for i, r := range h.rules {
		counts[i] = RuleCounts{Rule: r.Match, Outcomes: map[string]uint64{
			"acked":       r.acked.Load(),
			"sent":        r.sent.Load(),
			"skipped":     r.skipped.Load(),
			"abandoned":   r.abandoned.Load(),
			"unconfirmed": r.unconfirmed.Load(),
		}, Offered: r.offered.Load(), Published: r.published.Load()}
	}
	return counts
}

// Usage is how much of its Limits a hub uses.
type Usage struct {
	Topics        int
	RetainedBytes int64
}

// Usage returns the hub's present usage.
func (h *Hub) Usage() Usage { return Usage{int(h.topicCount.Load()), h.retained.Load()} }

// TopicStatus describes a topic to an operator.
type TopicStatus struct {
	Name        string          `json:"name"`
	Rule        string          `json:"rule"`
	Policy      ackproto.Policy `json:"policy"`
	Durable     bool            `json:"durable"`
	Epoch       string          `json:"epoch"`
	Seq         uint64          `json:"seq"`
	Subscribers int             `json:"subscribers"`
	Keys        int             `json:"keys"`
	// Retained and RetainedBytes are what this process holds in memory.
	Retained      uint64 `json:"retained"`
	RetainedBytes int64  `json:"retained_bytes"`
	Held          int    `json:"held"`
}

// Topics describes the topics in memory, sorted by name.
func (h *Hub) Topics() []TopicStatus {
	statuses := make([]TopicStatus, 0, h.topicCount.Load())
	for t := range h.allTopics() {
		statuses = append(statuses, t.status())
	}
	slices.SortFunc(statuses, func(a, b TopicStatus) int { return strings.Compare(a.Name, b.Name) })
	return statuses
}

func (t *topic) status() TopicStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := TopicStatus{
		Name: t.name, Rule: t.rule.Match, Policy: t.rule.Policy, Durable: t.rule.Durable,
		Epoch: t.epoch, Seq: t.log.head, Subscribers: t.subscribers, RetainedBytes: t.charged, Held: t.heldCount,
	}
	if t.state != nil {
		status.Keys = t.state.keys()
	}
	if t.latest() {
		status.Retained = uint64(t.state.current())
	} else {
		status.Retained = t.log.head + 1 - t.oldestLocked()
	}
	return status
}

// SubscriptionStatus describes a subscription to an operator.
type SubscriptionStatus struct {
	Topic    string          `json:"topic"`
	Policy   ackproto.Policy `json:"policy"`
	Window   int             `json:"window"`
	InFlight int             `json:"in_flight"`
	Queued   uint64          `json:"queued"`
	// LagMS is how long the oldest unanswered ack request, blocked write or
	// queued event has waited.
	LagMS int64 `json:"lag_ms"`
}

// Status describes the session's subscriptions, and gives the size of their queues.
func (s *Session) Status() (subscriptions []SubscriptionStatus, queueBytes int64) {
	subscriptions = []SubscriptionStatus{}
	for _, sub := range s.all() {
		subscriptions = append(subscriptions, sub.status())
	}
	return subscriptions, s.queueBytes.Load()
}

func (s *subscription) status() SubscriptionStatus {
	t := s.topic
	t.mu.Lock()
	defer t.mu.Unlock()
	status := SubscriptionStatus{Topic: t.name, Policy: t.rule.Policy, Window: s.window.limit, InFlight: s.window.length()}
	if s.ended {
		return status
	}
	var lag time.Duration
	if len(s.window.asks) > 0 {
		lag = t.hub.now() - s.window.asks[0].at
	} else if since, stalled := s.stalledAtLocked(); stalled {
		lag = t.hub.now() - since
	}
	if s.live && s.cursor < t.log.head {
		lag = max(lag, t.ageLocked(s.cursor+1))
	}
	status.LagMS = lag.Milliseconds()
	if status.Queued = t.log.head - s.cursor; t.latest() {
		status.Queued = s.waitingLocked()
	}
	return status
}

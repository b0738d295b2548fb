package hub

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// A topic is a log, the readers that follow it and the publishers that wait
// for them.
type topic struct {
	hub    *Hub
	name   string
	rule   *countedRule
	stored *storedTopic // nil for a topic in memory

	mu sync.Mutex // guards all below, and the topic's subscriptions

	epoch   string
	log     eventLog
	state   *keyedState // under Latest, and wherever a feed writes
	notices []notice
	sources int // feeds, which keep the topic alive

	audiences   []*audience
	subscribers int

	admission
	receipts receipts

	charged   int64 // this topic's share of Hub.retained
	usedAt    time.Duration
	forgotten bool
	upkeep
}

// A notice is the latest word from one source of health reports.
type notice struct {
	kind, feed string
	version    uint32 // ascending within the topic
	text       []byte
}

func newTopic(h *Hub, name string, rule *countedRule) *topic {
	t := &topic{
		hub:    h,
		name:   name,
		rule:   rule,
		epoch:  strings.ToLower(rand.Text()[:12]),
		usedAt: h.now(),
		upkeep: upkeep{wakeAt: never, readersDue: never},
	}
	if rule.Policy == ackproto.Latest {
		t.state = newKeyedState(rule.Queue, h.limits.Deletes)
	}
	if rule.stored {
		t.stored = new(storedTopic)
	}
	return t
}

func (t *topic) latest() bool { return t.rule.Policy == ackproto.Latest }

// appendLocked adds one numbered event. announceLocked must follow.
func (t *topic) appendLocked(event *ackproto.Event, source string) {
	encoded := t.log.append(event)
	if t.state != nil && (event.Key != "" || t.latest()) {
		t.state.put(event, encoded, source)
	}
}

// announceLocked sets readers and upkeep going on the events just appended.
func (t *topic) announceLocked(count int, now time.Duration) {
	t.rule.published.Add(uint64(count))
	t.markAudiencesLocked()
	t.trimLocked()
	t.wakeByLocked(now + t.shortestExpiry())
}

func (t *topic) notifyLocked(n ackproto.Notice) {
	next := notice{kind: n.Kind, feed: n.Feed, version: 1, text: wirefmt.AppendNotice(nil, t.name, n)}
	if len(t.notices) > 0 {
		next.version += t.notices[len(t.notices)-1].version
	}
	t.notices = append(slices.DeleteFunc(t.notices, func(old notice) bool {
		return old.kind == n.Kind && old.feed == n.Feed
	}), next)
	t.markAudiencesLocked()
}

// idleLocked reports whether forgetting the topic would lose only its numbering.
func (t *topic) idleLocked() bool {
	if t.subscribers > 0 || t.sources > 0 || len(t.held) > 0 {
		return false
	}
	if t.stored != nil {
		return !t.stored.appending && t.nextExpiryLocked() == never
	}
	return len(t.log.chunks) == 0 && t.receipts.empty() && (t.state == nil || t.state.current() == 0)
}

// forgetIf removes the topic from the hub if doomedLocked agrees.
func (t *topic) forgetIf(doomedLocked func() bool) {
	if t.stored != nil {
		t.stored.attaching.Lock()
		defer t.stored.attaching.Unlock()
	}
	t.mu.Lock()
	doomed := !t.forgotten && doomedLocked()
	if doomed {
		t.forgotten = true
		t.chargeLocked()
		if t.timer != nil {
			t.timer.Stop()
		}
	}
	t.mu.Unlock()
	if !doomed {
		return
	}
	if t.stored != nil && t.stored.log != nil {
		t.stored.log.Close()
	}
	t.hub.topics.Delete(t.name)
	t.hub.topicCount.Add(-1)
}

package hub

import (
	"context"
	"slices"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A Source is a feed's hold on its topic. The topic then keeps keyed state
// under any policy, its ttl spares the keys that the feed wrote, and it is
// never forgotten. All methods may overlap.
type Source struct {
	topic *topic
	name  string
}

// Source returns the hold of the named feed on a topic.
func (h *Hub) Source(topicName, name string) (*Source, error) {
	if err := h.keepState(topicName); err != nil {
		return nil, err
	}
	source := &Source{name: name}
	err := h.withTopic(h.ctx, topicName, func(t *topic) error {
		source.topic = t
		t.sources++
		return nil
	})
	if err != nil {
		return nil, err
	}
	return source, nil
}

// keepState gives a topic keyed state before it is opened, so that a Store
// restores it.
func (h *Hub) keepState(name string) error {
	t, err := h.findTopic(name)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.usedAt = h.now(); t.state == nil {
		t.state = newKeyedState(0, h.limits.Deletes)
	}
	return nil
}

// Seq returns the topic's head.
func (s *Source) Seq() uint64 {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	return s.topic.log.head
}

// Lookup returns a key's value, whose Data is shared and read-only. For a key
// without one it returns the delete, while that is remembered, and false.
func (s *Source) Lookup(key string) (Keyed, bool) {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	i, known := s.topic.state.find(key)
	if !known {
		return Keyed{}, false
	}
	keyed := s.topic.state.slots[i].keyed()
	if s.topic.state.stamps[i].deleted() {
		keyed.Data, keyed.Delete = nil, true
	}
	return keyed, !keyed.Delete
}

// Each visits the keys that had a value when it was called. visit may block.
func (s *Source) Each(visit func(Keyed)) {
	s.topic.mu.Lock()
	all := s.topic.state.snapshot()
	s.topic.mu.Unlock()
	for _, keyed := range all {
		if keyed.Key != "" {
			visit(keyed)
		}
	}
}

// Publish is Hub.Publish, but leaves out the events for keys that a publisher
// has written after the given Seq: a push beats a fetch that it overtook.
func (s *Source) Publish(ctx context.Context, events []ackproto.Event, unlessPushedAfterSeq uint64) error {
	if len(events) == 0 {
		return nil
	}
	t := s.topic
	overtaken := func(event ackproto.Event) bool {
		i, ok := t.state.find(event.Key)
		return ok && t.state.slots[i].source == "" && t.state.slots[i].seq > unlessPushedAfterSeq
	}
	revise := func(events []ackproto.Event) []ackproto.Event {
		if t.log.head > unlessPushedAfterSeq && slices.ContainsFunc(events, overtaken) {
			return slices.DeleteFunc(slices.Clone(events), overtaken)
		}
		return events
	}
	_, err := t.hub.await(ctx, Request{Topic: t.name, Events: events}, &request{source: s.name, revise: revise})
	return err
}

// Notify tells the topic's readers, present and future, of the feed's health.
// It never waits for a reader.
func (s *Source) Notify(notice ackproto.Notice) {
	s.topic.mu.Lock()
	defer s.topic.mu.Unlock()
	s.topic.notifyLocked(notice)
}

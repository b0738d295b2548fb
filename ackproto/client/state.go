package client

import (
	"context"
	"maps"
	"sync"

	"github.com/spillway-gateway/spillway/ackproto"
)

// StateOptions hold a State's handlers, which run as those of a Reader do.
type StateOptions struct {
	// OnChange is given events after they have been applied, starting with the
	// snapshot, before Latest has returned the State. A key that vanished while the
	// socket was down comes as a delete.
	OnChange      func(events []ackproto.Event) error
	OnNotice      func(notice ackproto.Notice) error
	OnInterrupted func(cause error)
}

// A State is a copy of a latest topic: each key's newest event, with the last one
// that had no key under "". It keeps its contents while the socket is down, and
// follows the topic again once Live reports true. All its methods may overlap.
type State struct {
	*Subscription
	onChange func([]ackproto.Event) error
	doubted  map[string]ackproto.Event // not yet confirmed by the snapshot in progress

	contents sync.RWMutex
	events   map[string]ackproto.Event
	skipped  uint64
}

// Latest follows a latest topic, and returns once its snapshot is complete. It
// lasts as long as Subscribe's subscription would.
func (c *Client) Latest(ctx context.Context, topic string, options StateOptions) (*State, error) {
	s := &State{onChange: options.OnChange, events: make(map[string]ackproto.Event)}
	complete := make(chan struct{})
	markComplete := sync.OnceFunc(func() { close(complete) })
	subscription, err := c.Subscribe(ctx, topic, Reader{
		OnBatch:       func(events []ackproto.Event, _ ackproto.Position) error { return s.apply(events) },
		OnGap:         s.gap,
		OnSynced:      func() error { markComplete(); return nil },
		OnNotice:      options.OnNotice,
		OnInterrupted: options.OnInterrupted,
		policy:        ackproto.Latest,
		beforeLive:    s.dropDoubted,
	})
	if err != nil {
		return nil, err
	}
	if err := subscription.await(complete); err != nil {
		return nil, err
	}
	s.Subscription = subscription
	return s, nil
}

// Get returns a key's newest event. Its Data is shared and read-only.
func (s *State) Get(key string) (ackproto.Event, bool) {
	s.contents.RLock()
	defer s.contents.RUnlock()
	event, ok := s.events[key]
	return event, ok
}

// Len returns the number of keys.
func (s *State) Len() int {
	s.contents.RLock()
	defer s.contents.RUnlock()
	return len(s.events)
}

// Snapshot returns a copy of the whole state.
func (s *State) Snapshot() map[string]ackproto.Event {
	s.contents.RLock()
	defer s.contents.RUnlock()
	return maps.Clone(s.events)
}

// Skipped returns how many stale events the gateway has spared this reader.
func (s *State) Skipped() uint64 {
	s.contents.RLock()
	defer s.contents.RUnlock()
	return s.skipped
}

func (s *State) apply(events []ackproto.Event) error {
	s.contents.Lock()
	for _, event := range events {
		delete(s.doubted, event.Key)
		if event.Delete {
			delete(s.events, event.Key)
		} else {
			s.events[event.Key] = event
		}
	}
	s.contents.Unlock()
	if s.onChange == nil || len(events) == 0 {
		return nil
	}
	return s.onChange(events)
}

func (s *State) gap(gap ackproto.Gap) error {
	s.contents.Lock()
	defer s.contents.Unlock()
	s.skipped += gap.Missed
	if gap.Reason == ackproto.GapReset {
		s.doubted = maps.Clone(s.events)
	}
	return nil
}

func (s *State) dropDoubted() error {
	deletes := make([]ackproto.Event, 0, len(s.doubted))
	for key := range s.doubted {
		deletes = append(deletes, ackproto.Event{Key: key, Delete: true})
	}
	s.doubted = nil
	return s.apply(deletes)
}

package session

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
)

// A reading is what a subscription owes to the session's grant. The session's
// mutex guards it.
type reading struct {
	topic      string
	consumerOf string      // the subject whose named consumer it is, if any
	presentAs  *auth.Grant // nil unless it counts in the topic's presence
	leave      func()
	ended      bool
}

// Subscribe starts a subscription within the session's grant. It may wait for
// the Store. Calls must not overlap each other, or Handle.
func (s *Session) Subscribe(ctx context.Context, topic string, options hub.SubscribeOptions) (err error) {
	applied, grant := s.grants.Load(), s.grant.Load()
	if grant == nil {
		return s.Hub.Subscribe(ctx, topic, options)
	}
	if options.Scope, err = authorize(grant, (*auth.Grant).Subscribe, "subscribe", topic); err != nil {
		return err
	}
	r := &reading{topic: topic}
	options.Subject, options.Ended = grant.Subject(), func() { s.endReading(r) }
	if options.Consumer != "" {
		if r.consumerOf = grant.Subject(); r.consumerOf == "" {
			return ackproto.Errorf(ackproto.Unauthorized, "a named consumer belongs to an identity: send a token with sub first")
		}
	}
	if err := s.Hub.Subscribe(ctx, topic, options); err != nil {
		return err
	}
	s.admitted.Store(true)

	s.granting.Lock()
	defer s.granting.Unlock()
	s.addReading(r)
	if s.grants.Load() == applied {
		s.attend(r, grant)
	} else if !s.applyGrantLocked(r) {
		s.Hub.Unsubscribe(topic, ackproto.UnsubscribedForbidden)
	}
	return nil
}

func (s *Session) addReading(r *reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !r.ended {
		s.readings = append(s.readings, r)
	}
}

func (s *Session) endReading(r *reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.ended = true
	r.leaveLocked()
	if i := slices.Index(s.readings, r); i >= 0 {
		s.readings = slices.Delete(s.readings, i, i+1)
	}
}

func (s *Session) allReadings() []*reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.readings)
}

// applyGrantLocked narrows or widens a subscription to the session's grant, and
// reports whether it may go on.
func (s *Session) applyGrantLocked(r *reading) bool {
	grant := s.grant.Load()
	scope, ok := grant.Subscribe(r.topic)
	if !ok || r.consumerOf != "" && r.consumerOf != grant.Subject() || s.Hub.SetScope(r.topic, scope) != nil {
		return false
	}
	s.attend(r, grant)
	return true
}

// attend brings the topic's presence in line with its rule and the grant.
func (s *Session) attend(r *reading, grant *auth.Grant) {
	rule, err := s.registry.Hub.Rule(r.topic)
	present := s.registry.Join != nil && err == nil && rule.Presence && grant.Subject() != "" && !strings.HasSuffix(r.topic, ackproto.PresenceSuffix)

	s.mu.Lock()
	defer s.mu.Unlock()
	if was := r.presentAs; present && was != nil && was.Subject() == grant.Subject() && bytes.Equal(was.Info(), grant.Info()) {
		return
	}
	if r.leaveLocked(); present && !r.ended {
		r.presentAs, r.leave = grant, s.registry.Join(r.topic, grant.Subject(), grant.Info())
	}
}

func (r *reading) leaveLocked() {
	if r.leave != nil {
		r.leave()
	}
	r.presentAs, r.leave = nil, nil
}

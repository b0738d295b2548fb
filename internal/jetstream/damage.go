package jetstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

// A damage says that something which was stored is missing or unreadable.
type damage struct {
	what string
	// recheck, where set, looks again, and returns nil if the damage is gone.
	recheck func(context.Context) error
}

func (d *damage) Error() string { return d.what }

func damagef(format string, args ...any) error { return &damage{what: fmt.Sprintf(format, args...)} }

func isDamage(err error) bool {
	_, damaged := errors.AsType[*damage](err)
	return damaged || errors.Is(err, codec.ErrMalformed)
}

// confirmed believes that a look has found damage only if it does so several
// times. A deposed leader or a removal under way can look the same for a moment.
func confirmed[T any](ctx context.Context, look func(context.Context) (T, error)) (T, error) {
	const looks = 3
	for looked := 1; ; looked++ {
		result, err := look(ctx)
		found, damaged := errors.AsType[*damage](err)
		switch {
		case !damaged || found.recheck != nil:
			return result, err
		case looked == looks:
			found.recheck = func(ctx context.Context) error {
				_, err := look(ctx)
				return err
			}
			return result, err
		case pause(ctx, retryPause) != nil:
			return result, ctx.Err()
		}
	}
}

const wayOut = "stop the gateway, and run `gateway repair` to see what is lost and keep the rest, or restore a backup"

var errDamagedStore = ackproto.Errorf(ackproto.Unavailable, "the store is damaged, and the gateway's log says where: %s", wayOut)

// damages are the topics in which this node has met damage.
type damages struct {
	mu     sync.Mutex
	topics map[string]error
}

func (d *damages) add(topic string, err error) (isNew bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.topics[topic]; known {
		return false
	}
	d.topics[topic] = err
	return true
}

func (d *damages) in(topic string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.topics[topic]
}

func (d *damages) all() map[string]error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.topics)
}

// explainIn is explain for an error that concerns a topic, or with "" the whole
// store. Damage also goes to the operator, and fails readiness.
func (s *Store) explainIn(topic string, err error) error {
	if !isDamage(err) {
		return explain(err)
	}
	what := "the store"
	if topic != "" {
		what = fmt.Sprintf("the topic %q", topic)
	}
	if s.damages.add(topic, err) {
		s.logger.Error("stored data is damaged: "+wayOut, "topic", topic, "error", err)
		if s.embedded != nil {
			if err := s.embedded.markDamaged(fmt.Errorf("in %s, %w", what, err)); err != nil {
				s.logger.Error("the damage could not be noted, so a restart will hide it until it is read again", "error", err)
			}
		}
	}
	message := what + " is damaged, and cannot be served whole until its operator repairs it"
	if l := s.opened(topic); l != nil {
		l.notify(ackproto.StoreUnavailable, message)
	}
	return ackproto.Errorf(ackproto.Unavailable, "%s", message)
}

// recheckDamages lets a cluster recover once a sound replica leads.
func (s *Store) recheckDamages(ctx context.Context) {
	for pause(ctx, 5*time.Second) == nil {
		for topic, err := range s.damages.all() {
			if found, ok := errors.AsType[*damage](err); ok && found.recheck != nil {
				if err := found.recheck(ctx); err == nil || errors.Is(err, errHole) {
					s.clearDamage(topic)
				}
			}
		}
	}
}

func (s *Store) clearDamage(topic string) {
	s.damages.mu.Lock()
	delete(s.damages.topics, topic)
	s.damages.mu.Unlock()
	s.logger.Info("stored data can be read again", "topic", topic)
	if l := s.opened(topic); l != nil && s.usable() == nil {
		l.notify(ackproto.StoreAvailable, "")
		l.catchUp()
	}
}

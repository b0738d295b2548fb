package jetstream

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/spillway-gateway/spillway/ackproto"
)

const probeEvery = time.Second

var errUnreachable = ackproto.Errorf(ackproto.Unavailable, "the gateway cannot reach NATS: try again shortly")

// health is whether the store answers.
type health struct {
	down     atomic.Bool
	probeNow chan struct{}
}

func (h *health) wake() {
	select {
	case h.probeNow <- struct{}{}:
	default:
	}
}

// Ready returns an Unavailable error while the store cannot be reached.
func (s *Store) Ready() error {
	if s.health.down.Load() {
		return errUnreachable
	}
	return nil
}

// watch probes the store, tells readers when its health changes, and drives the
// upkeep of open topics.
func (s *Store) watch(ctx context.Context) {
	ticker := time.NewTicker(probeEvery)
	defer ticker.Stop()
	for failures := 0; ; {
		select {
		case <-ticker.C:
		case <-s.health.probeNow:
		case <-ctx.Done():
			return
		}
		_, err := s.probe(ctx)
		if failures++; err == nil {
			failures = 0
			s.setHealth(nil)
			for _, l := range s.allOpen() {
				l.tend(time.Now())
			}
		} else if ctx.Err() == nil && (failures > 1 || !s.conn.IsConnected()) { // one slow answer is no outage
			s.setHealth(err)
		}
	}
}

// probe returns where the log stream ends, or why it cannot be used.
func (s *Store) probe(ctx context.Context) (lastSeq uint64, err error) {
	if !s.conn.IsConnected() {
		return 0, errors.New("not connected")
	}
	seen := s.arrivals.reached()
	log, err := s.log.info(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return 0, errors.New("the stream " + s.log.name + " is gone: restore it, or restart the gateway to begin anew")
	} else if err != nil {
		return 0, err
	}
	if s.shared {
		if log.Config.Metadata[generationKey] != s.generation {
			return 0, errors.New("the stream " + s.log.name + " has been replaced: restart the gateway")
		}
		if log.State.LastSeq < seen {
			return 0, errors.New("the stream " + s.log.name + " has lost messages: unless that passes, treat it as a restore from a backup")
		}
		s.expect(log.State.LastSeq)
	}
	if s.space.limit > 0 {
		state, err := s.state.info(ctx)
		if err != nil {
			return 0, err
		}
		s.space.used.Store(int64(log.State.Bytes + state.State.Bytes))
	}
	return log.State.LastSeq, nil
}

func (s *Store) setHealth(err error) {
	if s.health.down.Swap(err != nil) == (err != nil) {
		return
	}
	notice := ackproto.Notice{Kind: ackproto.NoticeStore, State: ackproto.StoreAvailable}
	if err == nil {
		s.logger.Info("NATS is reachable again")
		s.resync()
		s.consumers.verifyAll()
	} else {
		s.logger.Error("NATS is unreachable", "error", err)
		notice.State, notice.Message = ackproto.StoreUnavailable, "the gateway cannot reach NATS; events will follow when it can"
	}
	for _, l := range s.allOpen() {
		l.mu.Lock()
		if !l.closed {
			l.follower.Notify(notice)
		}
		l.mu.Unlock()
	}
}

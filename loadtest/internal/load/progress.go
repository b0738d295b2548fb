package load

import (
	"context"
	"time"
)

// A stage is a part of a run, as its Progress names it.
type stage struct {
	name  string
	began time.Time
}

func (s *session) enter(name string) { s.stage.Store(&stage{name: name, began: time.Now()}) }

// narrate calls show once a second until ctx ends. show may be nil.
func (s *session) narrate(ctx context.Context, show func(Progress)) {
	s.workers.Go(func() {
		for show != nil && pause(ctx, time.Second) == nil {
			current := s.stage.Load()
			progress := Progress{Stage: current.name, Elapsed: time.Since(current.began), Joined: s.joined.Load()}
			for _, t := range s.tallies {
				t.mu.Lock()
				progress.Deliveries += t.deliveries
				t.mu.Unlock()
			}
			show(progress)
		}
	})
}

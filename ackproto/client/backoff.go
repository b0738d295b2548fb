package client

import (
	"context"
	"math/rand/v2"
	"time"
)

// A backoff gives delays that double with each failure, jittered so that clients
// do not return together.
type backoff struct {
	first, longest time.Duration
	ceiling        time.Duration
}

// next returns between a quarter and all of the current ceiling.
func (b *backoff) next() time.Duration {
	b.ceiling = min(b.longest, max(b.first, 2*b.ceiling))
	return b.ceiling - rand.N(b.ceiling*3/4+1)
}

func (b *backoff) reset() { b.ceiling = 0 }

// pause waits for d, or returns why ctx ended first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

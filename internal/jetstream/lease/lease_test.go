package lease

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type shared struct {
	mu       sync.Mutex
	value    []byte
	revision uint64
	steps    []string
}

// A node reaches the shared value over a network that can fail.
type node struct {
	*shared
	cut, losesAnswer bool
}

var errFailed = errors.New("failed")

func (n *node) Read(context.Context) ([]byte, uint64, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cut {
		return nil, 0, errFailed
	}
	return n.value, n.revision, nil
}

func (n *node) Write(_ context.Context, value []byte, revision uint64) (uint64, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cut || revision != n.revision {
		return 0, errFailed
	}
	if n.value, n.revision = value, revision+1; n.losesAnswer {
		n.losesAnswer = false
		return 0, errFailed
	}
	return n.revision, nil
}

// after makes a change, lets d pass, and checks what the nodes did meanwhile.
func (s *shared) after(t *testing.T, change func(), d time.Duration, steps ...string) {
	t.Helper()
	s.mu.Lock()
	change()
	s.mu.Unlock()
	time.Sleep(d) // in fake time
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.steps, steps) {
		t.Fatalf("got %q, want %q", s.steps, steps)
	}
	s.steps = nil
}

func (n *node) run(ctx context.Context, name string) {
	step := func(what string) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.steps = append(n.steps, name+what)
	}
	Lease{n, []byte(name)}.Run(ctx, func(held context.Context) {
		step(" starts")
		<-held.Done()
		step(" stops")
	})
}

func TestALeaseMovesOnlyWhenItsHolderIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(shared)
		a, b := &node{shared: s}, &node{shared: s}
		untilBLeaves, leave := context.WithCancel(t.Context())
		s.after(t, func() { go a.run(t.Context(), "a") }, 0, "a starts")
		s.after(t, func() { go b.run(untilBLeaves, "b") }, time.Minute)
		s.after(t, func() { a.losesAnswer = true }, time.Minute)
		s.after(t, func() { a.cut = true }, takeAfter+renewEvery, "a stops", "b starts")
		s.after(t, func() { a.cut = false }, time.Minute)
		s.after(t, leave, lookEvery, "b stops", "a starts")
	})
}

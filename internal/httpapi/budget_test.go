package httpapi

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// holdingHalf returns a share of half the budget, which gives that back when it is cut off.
func holdingHalf(t *testing.T, b *budget) (s *share, cut *atomic.Bool) {
	t.Helper()
	s, cut = &share{budget: b}, new(atomic.Bool)
	s.cutOff = func() {
		cut.Store(true)
		go s.release()
	}
	if !s.tryGrow(b.size / 2) {
		t.Fatal("no room")
	}
	t.Cleanup(func() { s.stopWatch() })
	return s, cut
}

func TestOnlyAStalledShareIsCutAndOnlyForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(100)
		trickling, tricklingCut := holdingHalf(t, b)
		moving, movingCut := holdingHalf(t, b)
		time.Sleep(time.Minute + stallCheck/2)
		if tricklingCut.Load() || movingCut.Load() {
			t.Fatal("a share was cut off although nobody needed its room")
		}
		trickling.moved.Add(minProgress - 1)
		moving.moved.Add(minProgress)
		newcomer := &share{budget: b}
		defer newcomer.release()
		if !newcomer.grow(t.Context(), 50, bodyPatience) || !tricklingCut.Load() || movingCut.Load() {
			t.Errorf("got %d bytes; the trickling one cut: %v; the moving one: %v", newcomer.held, tricklingCut.Load(), movingCut.Load())
		}
	})
}

func TestSharesThatWaitForEachOtherDoNotWaitOutTheirPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start := newBudget(100), time.Now()
		first, _ := holdingHalf(t, b)
		second, _ := holdingHalf(t, b)
		grown := make(chan bool)
		go func() { grown <- first.grow(t.Context(), 10, bodyPatience) }()
		synctest.Wait()
		if second.grow(t.Context(), 10, bodyPatience) {
			t.Error("the budget was exceeded")
		}
		second.release()
		if !<-grown || time.Since(start) > 0 {
			t.Errorf("the first has %d bytes after %v", first.held, time.Since(start))
		}
	})
}

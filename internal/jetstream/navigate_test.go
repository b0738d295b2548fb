package jetstream

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestDescendingFindsAnyMessageInFewSteps(t *testing.T) {
	links := []link{{}}
	for index := uint64(1); index <= 40_000; index++ {
		before := links[index-1]
		links = append(links, link{seq: 3 * index, index: index, prev: before.seq, skips: before.skipsOfNext()})
	}
	rng := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		last := links[1+rng.IntN(len(links)-1)]
		goal, steps := 1+rng.Uint64N(last.index), 0
		found, _ := descend(last, 0, func(k link) bool { return k.index >= goal }, func(seq uint64) (link, error) {
			steps++
			return links[seq/3], nil
		})
		if found.index != goal || steps > 6*skipBase {
			t.Fatalf("from %d to %d: found %d in %d steps", last.index, goal, found.index, steps)
		}
	}
}

func TestAChainIsReadWhereverItIsDenseOrSparse(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	w := openFresh(t, durableLog)
	other := open(t, w.store, "other")
	var model []string
	for i := range 700 {
		model = append(model, fmt.Sprint(i))
		w.put(entry(model[i]))
		for range []int{0, 1, 0, denseGap + 1, 0}[i/20%5] {
			other.put(entry("0"))
		}
	}
	for range 12 {
		from := rng.IntN(len(model))
		if _, got := w.replay(uint64(from+1), 1000<<rng.IntN(10)); !slices.Equal(got, model[from:]) {
			t.Fatalf("from %d: got %d events", from+1, len(got))
		}
	}
}

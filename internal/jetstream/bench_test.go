package jetstream

import (
	"fmt"
	"slices"
	"testing"
)

func BenchmarkRead(b *testing.B) {
	for _, perRecord := range []int{1, 32, 1000} {
		w := open(b, openStore(b, Config{DataDir: b.TempDir()}, durableLog), "t")
		request := entry(slices.Repeat([]string{text(128)}, perRecord)...)
		for w.put(request).Last < uint64(min(10_000*perRecord, 200_000)) {
			continue
		}
		b.Run(fmt.Sprint(perRecord, "-a-record"), func(b *testing.B) {
			for b.Loop() {
				for from := uint64(1); from <= w.head.Seq; {
					events, err := w.Read(b.Context(), from, everything, scanBytes)
					want(b, "read", err, nil)
					from += uint64(len(events))
				}
			}
			b.ReportMetric(float64(b.N)*float64(w.head.Seq)/b.Elapsed().Seconds(), "events/s")
		})
	}
}

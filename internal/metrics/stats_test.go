package metrics

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

func TestCutsAreCountedForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cuts recentCuts
		after := func(d time.Duration, want uint64) {
			t.Helper()
			time.Sleep(d)
			if got := cuts.lastMinute(); got != want {
				t.Fatalf("%d cuts, want %d", got, want)
			}
		}
		cuts.add(ackproto.CauseQueueFull)
		cuts.add(ackproto.CauseClientClosed)
		after(30*time.Second, 1)
		cuts.add(ackproto.CauseKicked)
		after(29*time.Second, 2)
		after(time.Second, 1)
		cuts.add(ackproto.CauseKicked)
		after(0, 2)
		after(time.Hour, 0)
	})
}

package hub_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func TestDeletedKeysGiveTheirMemoryBack(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	withHub(t, hub.Rule{Policy: ackproto.Latest}, hub.Limits{}, func(f *fixture) {
		before := heap()
		f.publish(append(numbered("k%d=1", 100_000), "kept=1")...)
		f.publish(numbered("-k%d", 100_000)...)
		pass(time.Minute)
		if grown := heap() - before; grown > 2<<20 {
			t.Errorf("one key holds %d bytes, and is charged %d", grown, f.Usage().RetainedBytes)
		}
		f.publish("new=2")
		f.joinHealthy().want("subscribed@200002 kept=1 new=2 synced")
	})
}

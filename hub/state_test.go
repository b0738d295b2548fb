package hub_test

import (
	"fmt"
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

func TestALowerVersionIsDroppedAndCounted(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Latest, Version: "v", TTL: time.Minute}, hub.Limits{}, func(f *fixture) {
		publish := func(stale int, specs ...string) {
			f.t.Helper()
			receipt := f.publish(specs...)
			f.wantEqual([]any{receipt.Stale, receipt.Epoch != ""}, []any{stale, true})
		}
		publish(1, `a={"v":2}`, `a={"v":1}`, `b={"v":9}`)
		publish(1, `b={"v":8}`)
		f.wantEqual(f.page(topic, hub.ReadOptions{}), `a={"v":2} b={"v":9}`)
		publish(0, `a={"v":2,"same":1}`, `-b`, `b={"v":1}`)

		pass(59 * time.Second)
		publish(1, `a={"v":0}`) // and does not refresh the ttl
		pass(2 * time.Second)
		publish(0, `a={"v":0}`)

		pass(2 * 365 * 24 * time.Hour)
		publish(0, `c={"v":"2099-01-01T00:00:00Z"}`)
		publish(0, fmt.Sprintf(`c={"v":%q}`, time.Now().Format(time.RFC3339)))
		f.wantEqual(f.Counts()[0].Stale, 3)
	})
}

func TestManyKeysExpireTogether(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Latest, TTL: time.Minute}, hub.Limits{}, func(f *fixture) {
		f.publish(numbered("k%d=1", 30_000)...)
		pass(time.Minute + time.Millisecond)
		f.wantRetained(topic, 0)
	})
}

func TestALargeRequestIsCheckedAcrossItsSlices(t *testing.T) {
	inMemoryAndStored(t, hub.Rule{Policy: ackproto.Latest, Version: "v"}, func(f *fixture) {
		specs := append(numbered(`k%d={"v":2}`, 9000), `k0={"v":1}`)
		scoped := hub.Request{Topic: topic, Events: events(specs...), Scope: f.scope(`{"where":{"v":2}}`)}
		f.wantCode((<-f.start(scoped)).Err, ackproto.Forbidden)
		f.wantEqual(f.publish(specs...).Stale, 1)
	})
}

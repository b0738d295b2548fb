package hub_test

import (
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func TestAHeldRequestGoesOnOnceTheSocketHasDrained(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Wait}, hub.Limits{}, func(f *fixture) {
		r := f.join()
		r.subscribe("busy", hub.SubscribeOptions{})
		r.clog(true)
		for range 17 {
			f.publishTo("busy", text(1<<20-100))
		}
		held := f.start(request(text(2000)))
		if len(held) > 0 {
			t.Fatal("the socket's queues are full, but the request was not held")
		}
		r.clog(false)
		r.catchUp()
		if len(held) == 0 {
			t.Error("the request is still held, although the reader has acked everything")
		}
		<-held
	})
}

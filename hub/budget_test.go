package hub_test

import (
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func TestHeldRequestsLeaveOtherTopicsTheirHistory(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Wait, Window: 1, Queue: 1}, hub.Limits{RetainedBytes: 4 << 20}, func(f *fixture) {
		f.publishTo("other", "1")
		f.join()
		f.publishEach("0", "1")
		publisher := f.connect()
		for range 300 {
			publisher.Publish(request(text(16<<10)), ignoreAnswer)
		}
		if page, err := f.Read(f.t.Context(), "other", hub.ReadOptions{Limit: 10}); err != nil || len(page.Events) != 1 {
			t.Errorf("the other topic retains %d events (%v), want 1", len(page.Events), err)
		}
	})
}

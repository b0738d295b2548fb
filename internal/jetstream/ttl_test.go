package jetstream

import (
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/hub"
)

func TestAKeyThatExpiredWhileStoppedIsNotServed(t *testing.T) {
	w := openFresh(t, durableState)
	w.put(entry("a=1"))
	w.store.Close()
	rule := durableState
	rule.TTL = time.Nanosecond
	h := newHub(t, openStore(t, w.store.config, rule), rule)
	page, err := h.Read(t.Context(), w.topic, hub.ReadOptions{Limit: 10})
	want(t, "error", err, nil)
	want(t, "the events", len(page.Events), 0)
}

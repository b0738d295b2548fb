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
	h := hub.New(hub.Options{Rules: []hub.Rule{rule}, Store: openStore(t, w.store.config, rule)})
	defer h.Close()
	page, err := h.Read(t.Context(), w.topic, nil, 10)
	want(t, "error", err, nil)
	want(t, "the events", len(page.Events), 0)
}

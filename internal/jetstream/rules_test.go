package jetstream

import (
	"testing"
	"time"
)

func TestStateOutlivesALogRuleThatWritesNothing(t *testing.T) {
	w := openFresh(t, durableState)
	w.put(entry("a=1"))
	aging := durableLog
	aging.RetainAge = time.Hour
	w = w.restart(aging)
	w.Close()
	want(t, "tidy", w.store.tidy(t.Context(), time.Now().Add(2*time.Hour)), nil)
	w.store.Close()

	s := openStore(t, w.store.config, durableState)
	l := s.newLog(w.topic, durableState.WithDefaults(), absentFollower{})
	last, _, err := l.chain.last(t.Context())
	want(t, "last", err, nil)
	state, _, err := l.loadState(t.Context(), last.link)
	want(t, "loading the state", err, nil)
	want(t, "keys", len(state), 1)
}

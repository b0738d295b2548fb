package demo

import (
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"
)

const switchPath = "/demo/api/upstream"

// An upstream plays the bus operator's API, which the gateway polls.
type upstream struct {
	fleet   fleet
	started time.Time
	broken  atomic.Bool
}

func (u *upstream) serveVehicles(w http.ResponseWriter, _ *http.Request) {
	if u.broken.Load() {
		http.Error(w, "switched off", http.StatusServiceUnavailable)
		return
	}
	writeJSON(w, map[string]any{"vehicles": u.fleet.at(time.Since(u.started))})
}

type switchState struct {
	Broken bool `json:"broken"`
}

func (u *upstream) getSwitch(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, switchState{u.broken.Load()})
}

// putSwitch answers PUT because another site's page cannot send one unasked.
func (u *upstream) putSwitch(w http.ResponseWriter, r *http.Request) {
	var state switchState
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&state); err != nil {
		http.Error(w, `send {"broken":true} or {"broken":false}`, http.StatusBadRequest)
		return
	}
	u.broken.Store(state.Broken)
	writeJSON(w, state)
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only when the caller has gone
}

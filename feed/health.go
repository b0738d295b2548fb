package feed

import "time"

// State says whether a feed's source is answering.
type State string

const (
	// Starting lasts until the first success, or until the feed is silent.
	Starting State = "starting"
	// Live means that the source has answered recently, or that the caller's
	// stream reaches every key.
	Live State = "live"
	// Silent means that a full cycle has failed and the last success, if there
	// was one, is older than SilentAfter. Where fetches hang or fail slowly, it
	// begins at most one Timeout after that age, without waiting for the cycle.
	// A [StaleError] brings it on at once.
	Silent State = "silent"
)

// Status is a feed's health at one moment.
type Status struct {
	State       State
	LastSuccess time.Time // zero if there has been none
	LastError   error     // the most recent failure or refusal, kept after recovery
	LastErrorAt time.Time
	Polls       Polls
}

// Polls counts ticks by how they ended.
type Polls struct {
	OK      uint64 `json:"ok"`
	Failed  uint64 `json:"failed"`
	Refused uint64 `json:"refused"`
	Skipped uint64 `json:"skipped"` // the caller's stream reached the key
}

type outcome int

const (
	untried outcome = iota
	succeeded
	skipped
	failed
	hung
	refused
)

func (o outcome) isFailure() bool { return o == failed || o == hung || o == refused }

// health derives a feed's state from its jobs' outcomes. It is not safe for
// concurrent use.
type health struct {
	Status

	interval    time.Duration
	silentAfter time.Duration
	giveUpAfter time.Duration // silence without a full cycle of failures

	jobs      int
	skipping  int       // jobs whose last tick was skipped
	failing   int       // jobs that have failed since the last success
	paused    bool      // the source asked for a pause, which fails the whole cycle
	answering bool      // the last fetch succeeded
	needed    time.Time // since when there has been something to fetch

	// When a stream that reached every key stops, each key needs a tick before
	// it is known how many there are to fetch.
	firstCycleEnd time.Time
}

func (h *health) allStreamed() bool { return h.jobs > 0 && h.skipping == h.jobs }

// forget takes a job's last outcome out of the tallies.
func (h *health) forget(j *job) {
	switch {
	case j.outcome == skipped:
		h.skipping--
	case j.outcome.isFailure() && j.successes == h.Polls.OK:
		h.failing--
	}
}

func (h *health) record(j *job, result outcome, err error, now time.Time) {
	if h.allStreamed() {
		h.needed, h.firstCycleEnd = now, now.Add(h.interval)
	}
	h.forget(j)
	switch result {
	case succeeded:
		h.Polls.OK++
		h.LastSuccess, h.failing, h.paused, h.answering = now, 0, false, true
	case skipped:
		h.Polls.Skipped++
		h.skipping++
	case refused:
		h.Polls.Refused++
	default:
		h.Polls.Failed++
	}
	if err != nil {
		h.failing++
		h.answering = false
		h.LastError, h.LastErrorAt = err, now
	}
	j.outcome, j.ended, j.successes = result, now, h.Polls.OK
}

// silentAt returns when the feed turns silent unless something succeeds first.
func (h *health) silentAt() (at time.Time, ok bool) {
	switch {
	case h.failing == 0:
		return time.Time{}, false
	case h.failing == h.jobs-h.skipping && isStale(h.LastError):
		return h.firstCycleEnd, true
	case h.paused || h.failing == h.jobs-h.skipping:
		return later(h.LastSuccess.Add(h.silentAfter), h.firstCycleEnd), true
	default:
		return later(h.LastSuccess, h.needed).Add(h.giveUpAfter), true
	}
}

// stateAt returns the state that the outcomes so far call for.
func (h *health) stateAt(now time.Time) State {
	if at, ok := h.silentAt(); ok && !now.Before(at) {
		return Silent
	}
	if h.answering || h.allStreamed() {
		return Live
	}
	return h.State
}

package bridge

import (
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/feed"
)

// maxListBytes bounds each list of keys in a Status.
const maxListBytes = 1 << 20

// Status is one entry of GET /v1/feeds. Times are Unix milliseconds, 0 for never.
type Status struct {
	Name  string     `json:"name"`
	Topic string     `json:"topic"`
	State feed.State `json:"state"`

	Covered int `json:"covered"`
	// The lists are cut off at a size limit; the counts are not.
	NotCovered      []string `json:"not_covered"`
	NotCoveredCount int      `json:"not_covered_count"`
	Refused         []string `json:"refused"`
	RefusedCount    int      `json:"refused_count"`

	LastSuccess int64  `json:"last_success"`
	LastError   string `json:"last_error"`
	LastErrorAt int64  `json:"last_error_at"`

	// Keyless and Duplicates count the records left out of the last good reply.
	Keyless    int `json:"keyless"`
	Duplicates int `json:"duplicates"`

	// Polls and Published count this node's work. Published counts events.
	Polls     feed.Polls `json:"polls"`
	Published uint64     `json:"published"`
}

// update takes in what a running poller knows, except for its state.
func (s *Status) update(poller *feed.Poller[fetched], listKeys bool) {
	if listKeys {
		c := poller.Coverage()
		s.NotCovered, s.Refused = c.NotCovered, c.Refused
		s.Covered, s.NotCoveredCount, s.RefusedCount = c.Covered, len(c.NotCovered), len(c.Refused)
	} else {
		c := poller.Counts()
		s.Covered, s.NotCoveredCount, s.RefusedCount = c.Covered, c.NotCovered, c.Refused
	}
	health := poller.Status()
	if !health.LastSuccess.IsZero() {
		s.LastSuccess = health.LastSuccess.UnixMilli()
	}
	if health.LastError != nil {
		s.LastError, s.LastErrorAt = health.LastError.Error(), health.LastErrorAt.UnixMilli()
	}
	s.Polls.OK += health.Polls.OK
	s.Polls.Failed += health.Polls.Failed
	s.Polls.Refused += health.Polls.Refused
	s.Polls.Skipped += health.Polls.Skipped
}

func (s Status) lastSuccess() time.Time {
	if s.LastSuccess == 0 {
		return time.Time{}
	}
	return time.UnixMilli(s.LastSuccess)
}

// clip never returns nil, which would be null in JSON.
func clip(keys []string, bytes int) []string {
	clipped := []string{}
	for _, key := range keys {
		if bytes -= len(key) + len(`"",`); bytes < 0 {
			break
		}
		clipped = append(clipped, key)
	}
	return clipped
}

// notice leaves out the last error: it can name hosts, and subscribers may be the public.
func (s Status) notice() ackproto.Notice {
	message := "the source is answering"
	switch {
	case s.State == feed.Starting:
		message = "waiting for the source's first answer"
	case s.State == feed.Silent && s.LastSuccess == 0:
		message = "the source has not given any data yet"
	case s.State == feed.Silent:
		message = "no fresh data from the source since " + s.lastSuccess().UTC().Format(time.RFC3339)
	}
	return ackproto.Notice{Kind: "feed", Feed: s.Name, State: string(s.State), Message: message}
}

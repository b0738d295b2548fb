package hub

import (
	"time"

	"github.com/spillway-gateway/spillway/hub/internal/window"
)

// latest lets a slow reader skip to each key's newest value. It never holds a
// publisher, and never cuts a reader.
type latest struct{ snapshots }

// fits always agrees: a reader with no room leaves its queue instead.
func (latest) fits(*subscription, load) bool { return true }

func (latest) onFull(*subscription, load, time.Duration) time.Duration { return never }

// onMoved sends a reader that events are waiting for on a walk round the keyed
// state, where newer values replace those that it has not taken.
func (l latest) onMoved(s *subscription, now time.Duration) {
	t := s.topic
	if !s.live() || s.position == t.head() {
		return
	}
	if since, stalled := s.stalledAt(); s.window.Room() == 0 || stalled && (now-since > briefBlock ||
		t.head()-s.position > uint64(t.rule.Window) || t.history.log.BytesAfter(s.position) > flushBytes) {
		l.catchUp(s)
	}
}

func (l latest) onPressure(s *subscription) { l.catchUp(s) }

const (
	// What is in the window cannot be skipped, so it holds about this much of
	// the reader's work, plus the round trip.
	windowTime   = 100 * time.Millisecond
	windowGrowth = 4
	maxRoundTrip = time.Second
)

// onAck sizes the window by how the reader has done since it was asked. Time in
// which nothing was asked of it does not count.
func (latest) onAck(s *subscription, asked *window.Ask, now time.Duration) {
	w := &s.window
	took := max(now-asked.At, time.Microsecond)
	processed, answered := w.Since(asked)
	if answered && s.session.roundTrip.Load() != 0 {
		s.session.SetRoundTrip(took)
	}
	roundTrip := min(time.Duration(s.session.roundTrip.Load()), maxRoundTrip)
	target := windowTime + s.session.SweepTime()
	if took > target+roundTrip {
		w.Limit = max(1, min(w.Limit, int(float64(processed)*float64(target+roundTrip)/float64(took))))
	} else if answered {
		// The shortest round trip may hide some work, so a little is assumed.
		worked := max(took-roundTrip, took/20)
		fits := int(float64(asked.Tested) * float64(target) / float64(worked))
		w.Limit = max(w.Limit, min(fits, windowGrowth*w.Limit, s.topic.rule.Window))
	}
}

func (latest) needs(s *subscription) uint64 { return s.queuedFrom() }

func (latest) promises() bool { return false }

func (latest) checkRule(Rule) error { return nil }

func (latest) checkSubscribe(options *SubscribeOptions) error {
	if options.Consumer != "" {
		return errConsumerTopic
	}
	return nil
}

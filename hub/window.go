package hub

import (
	"slices"
	"time"
)

// maxUnaskedBytes makes large events due for an ack before half a window is.
const maxUnaskedBytes = 4 << 20

// A window is the events that a reader has been sent and has not acked, in the
// order of sending, and the ack requests that it has not answered.
type window struct {
	limit int
	spans []span
	asks  []ask

	sent, acked, asked uint64 // counts of events, from the start

	unaskedSince time.Duration
	unaskedBytes int
	progressAt   time.Duration
	urgent       bool // ask as soon as there is anything to ask about
}

// A span is a run of consecutive Seq numbers.
type span struct{ first, last uint64 }

func (s span) length() uint64 { return s.last - s.first + 1 }

type ask struct {
	at    time.Duration
	since time.Duration // when the first event that it covers was sent
	sent  uint64        // the window's counts when it was made
	acked uint64
	// tested is how many events the reader surely had to process before it
	// could answer. Older ones it may have dealt with at leisure.
	tested int
}

func (w *window) length() int  { return int(w.sent - w.acked) }
func (w *window) room() int    { return max(0, w.limit-w.length()) }
func (w *window) unasked() int { return int(w.sent - w.asked) }

// oldestSentAt returns a time before which no event in the window was sent.
func (w *window) oldestSentAt() time.Duration {
	if len(w.asks) > 0 {
		return w.asks[0].since
	}
	return w.unaskedSince
}

// askDue reports whether an ack request is worth its cost. Asking at half the
// window lets the answer arrive before the other half has run out.
func (w *window) askDue() bool {
	return w.unasked() > 0 && (w.urgent || 2*w.unasked() >= w.limit || w.unaskedBytes >= maxUnaskedBytes)
}

func (w *window) add(events span, now time.Duration) {
	if w.unasked() == 0 {
		w.unaskedSince, w.unaskedBytes = now, 0
	}
	w.sent += events.length()
	if n := len(w.spans); n > 0 && w.spans[n-1].last+1 == events.first {
		w.spans[n-1].last = events.last
	} else {
		w.spans = append(w.spans, events)
	}
}

// ask records a request to ack all that has been sent, and returns the Seq to name.
func (w *window) ask(now time.Duration, tested int) uint64 {
	w.asks = append(w.asks, ask{now, w.unaskedSince, w.sent, w.acked, tested})
	w.asked, w.urgent = w.sent, false
	return w.spans[len(w.spans)-1].last
}

// ack frees the event seq and all sent before it, and returns how many that was.
func (w *window) ack(seq uint64, now time.Duration) (freed uint64) {
	i := slices.IndexFunc(w.spans, func(s span) bool { return s.first <= seq && seq <= s.last })
	if i < 0 {
		return 0
	}
	for _, s := range w.spans[:i] {
		freed += s.length()
	}
	freed += seq - w.spans[i].first + 1
	if w.spans[i].first = seq + 1; seq == w.spans[i].last {
		i++
	}
	if w.spans = w.spans[i:]; len(w.spans) == 0 {
		w.spans = nil
	}
	w.acked += freed
	w.asked, w.progressAt = max(w.asked, w.acked), now
	return freed
}

// answered removes and returns the oldest ack request if it has been answered.
func (w *window) answered() (oldest ask, ok bool) {
	if len(w.asks) == 0 || w.asks[0].sent > w.acked {
		return ask{}, false
	}
	oldest = w.asks[0]
	w.asks = slices.Delete(w.asks, 0, 1)
	return oldest, true
}

// Package window counts the events that a reader has been sent and has not
// acked. It has no locks.
package window

import (
	"slices"
	"time"
)

// maxUnaskedBytes makes large events due for an ack before half a window is.
const maxUnaskedBytes = 4 << 20

// A Window is the unacked events, in the order of sending, and the ack requests
// that the reader has not answered. Times are those of the caller's clock.
type Window struct {
	Limit int

	spans spans
	asks  []Ask

	sent, acked, asked uint64 // counts of events, from the start

	unaskedSince time.Duration
	progressAt   time.Duration
	unaskedBytes int32
	urgent       bool // ask as soon as there is anything to ask about
}

// An Ask is an ack request.
type Ask struct {
	At  time.Duration
	Seq uint64
	// Tested is how many events the reader surely had to process before it
	// could answer. Older ones it may have dealt with at leisure.
	Tested int

	since       time.Duration // when the first event that it covers was sent
	sent, acked uint64        // the window's counts when it was made
}

// Len returns how many events are unacked.
func (w *Window) Len() int { return int(w.sent - w.acked) }

// Room returns how many more may be sent.
func (w *Window) Room() int { return max(0, w.Limit-w.Len()) }

// First returns the Seq of the unacked event that was sent first. There must be one.
func (w *Window) First() uint64 { return w.spans.first }

// Unasked reports whether, and since when, there are events that no ack request covers.
func (w *Window) Unasked() (since time.Duration, some bool) { return w.unaskedSince, w.sent > w.asked }

// Unanswered returns the oldest ack request that has not been answered, or nil.
func (w *Window) Unanswered() *Ask {
	if len(w.asks) == 0 {
		return nil
	}
	return &w.asks[0]
}

// ProgressAt returns when an ack last freed something.
func (w *Window) ProgressAt() time.Duration { return w.progressAt }

// OldestSentAt returns a time before which no event in the window was sent.
func (w *Window) OldestSentAt() time.Duration {
	if len(w.asks) > 0 {
		return w.asks[0].since
	}
	return w.unaskedSince
}

// Hurry makes an ack request due, and reports whether there is anything to ask about.
func (w *Window) Hurry() bool {
	w.urgent = w.sent > w.asked
	return w.urgent
}

// AskDue reports whether an ack request is worth its cost. Asking at half the
// window lets the answer arrive before the other half has run out.
func (w *Window) AskDue() bool {
	unasked := int(w.sent - w.asked)
	return unasked > 0 && (w.urgent || 2*unasked >= w.Limit || w.unaskedBytes >= maxUnaskedBytes)
}

// Add records that the events first to last, of the given size, have been sent.
func (w *Window) Add(first, last uint64, bytes int, now time.Duration) {
	if w.sent == w.asked {
		w.unaskedSince, w.unaskedBytes = now, 0
	}
	w.sent += last - first + 1
	w.unaskedBytes += int32(min(bytes, maxUnaskedBytes))
	w.spans.add(span{first, last - first + 1})
}

// Ask records a request to ack all that has been sent, and returns the Seq to name.
func (w *Window) Ask(now time.Duration, tested int) uint64 {
	seq := w.spans.newest.end() - 1
	w.asks = append(w.asks, Ask{now, seq, tested, w.unaskedSince, w.sent, w.acked})
	w.asked, w.urgent = w.sent, false
	return seq
}

// Ack frees the event seq and all sent before it, and returns how many that was.
// DropAnswered must follow.
func (w *Window) Ack(seq uint64, now time.Duration) (freed uint64) {
	if freed = w.countThrough(seq); freed == 0 {
		return 0
	}
	w.spans.drop(freed)
	w.acked += freed
	w.asked, w.progressAt = max(w.asked, w.acked), now
	return freed
}

// countThrough returns how many events an ack of seq covers. A change of view
// can put one Seq in the window twice. The ack then answers the newest request
// that names it, so that a reader which answers is never left with a timeout.
func (w *Window) countThrough(seq uint64) (count uint64) {
	for _, ask := range slices.Backward(w.asks) {
		if ask.Seq == seq {
			return ask.sent - w.acked
		}
	}
	for s := range w.spans.all() {
		if s.first <= seq && seq < s.end() {
			return count + seq - s.first + 1
		}
		count += s.length
	}
	return 0
}

// Since returns how many events have been acked since a request was made, and
// whether those answer it.
func (w *Window) Since(ask *Ask) (acked uint64, answered bool) {
	return w.acked - ask.acked, w.acked >= ask.sent
}

// DropAnswered forgets the requests that have been answered, and passes visit
// the time of each.
func (w *Window) DropAnswered(visit func(askedAt time.Duration)) {
	for len(w.asks) > 0 && w.asks[0].sent <= w.acked {
		visit(w.asks[0].At)
		w.asks = slices.Delete(w.asks, 0, 1)
	}
}

package hub

import (
	"slices"

	"github.com/spillway-gateway/spillway/ackproto"
)

// maxWritingBytes is how much of a topic may be on its way to the sequencer
// before publishers are held.
const maxWritingBytes = 8 << 20

// A writer takes a topic's admitted requests to its sequencer, in order. A small
// one for memory is committed at once. The others go by a goroutine, and those
// that arrive during one append share the next, and so its sync.
type writer struct {
	topic    *topic
	queue    []*request
	admitted load // the queue and the append under way
	running  bool
}

func (w *writer) full() bool { return w.admitted.bytes >= maxWritingBytes }

// commit answers a request at once if it can. Otherwise add must follow.
func (w *writer) commit(r *request, at moment) (outcome Outcome, answered bool) {
	memory, ok := w.topic.sequencer.(*inMemory)
	if !ok || w.running || len(r.events) > sliceEvents {
		return Outcome{}, false
	}
	events, err := w.revise(r)
	if err != nil {
		return Outcome{Err: err}, true
	}
	return w.outcome(r, Outcome{Receipt: memory.commit(events, r.source, r.idempotency, at)}), true
}

func (w *writer) revise(r *request) ([]ackproto.Event, error) {
	if st := w.topic.state; st != nil {
		return st.revise(r)
	}
	return r.events, nil
}

// outcome completes the sequencer's answer with its epoch and the count of stale events.
func (w *writer) outcome(r *request, outcome Outcome) Outcome {
	if t := w.topic; outcome.Err == nil && r.revise == nil {
		if outcome.Receipt = withStale(outcome.Receipt, len(r.events)); outcome.Receipt.Epoch == "" {
			outcome.Receipt.Epoch = t.epoch
		}
		if outcome.Receipt.Stale > 0 && !outcome.Receipt.Duplicate {
			t.account.stale.Add(uint64(outcome.Receipt.Stale))
		}
	}
	return outcome
}

// withStale counts as stale those of a request's events that its receipt does not number.
func withStale(receipt ackproto.Receipt, events int) ackproto.Receipt {
	if receipt.Stale = events; receipt.First > 0 {
		receipt.Stale -= int(receipt.Last - receipt.First + 1)
	}
	return receipt
}

// add queues a kept request.
func (w *writer) add(r *request) {
	w.queue = append(w.queue, r)
	w.admitted = load{w.admitted.events + len(r.events), w.admitted.bytes + r.size}
	if !w.running {
		w.running = true
		w.topic.hub.writers.Go(w.run)
	}
}

// run empties the queue. It blocks.
func (w *writer) run() {
	t := w.topic
	t.lock()
	defer t.unlock()
	for entries := w.next(); len(entries) > 0; entries = w.next() {
		t.unlock()
		outcomes := t.sequencer.append(entries)
		t.lock()
		for _, outcome := range outcomes {
			w.finishFirst(w.outcome(w.queue[0], outcome))
		}
		t.gate.admitHeld()
	}
	w.queue, w.running = nil, false
}

func (w *writer) finishFirst(outcome Outcome) {
	r := w.queue[0]
	w.queue[0], w.queue = nil, w.queue[1:]
	w.admitted = load{w.admitted.events - len(r.events), w.admitted.bytes - r.size}
	w.topic.gate.finish(r, outcome)
}

// next returns the entries of the next append. A request whose fate depends on
// one before it waits until that has been applied.
func (w *writer) next() (entries []Entry) {
	t := w.topic
	var written keySet
	for ahead := 0; len(entries) < len(w.queue); {
		r := w.queue[len(entries)]
		err, needs := r.pipeline.check(r.ticket), t.state.neededBy(r, ahead)
		if len(entries) > 0 && (err != nil || needs == wholeState || needs == ownKeys && written.overlaps(entries, r.events)) {
			break
		}
		if err != nil {
			w.finishFirst(Outcome{Err: err})
			continue
		}
		entry := Entry{Events: r.events, Source: r.source, Idempotency: r.idempotency}
		if needs != noState {
			entry.Revise = func() ([]ackproto.Event, error) {
				t.lock()
				defer t.unlock()
				return w.revise(r)
			}
		}
		entries, ahead = append(entries, entry), ahead+len(r.events)
	}
	return entries
}

// A keySet holds the keys of a growing list of entries.
type keySet struct {
	keys    map[string]bool
	entries int
}

// overlaps reports whether events share a key with the entries, or there are too many to tell quickly.
func (s *keySet) overlaps(entries []Entry, events []ackproto.Event) bool {
	if s.keys == nil {
		s.keys = make(map[string]bool)
	}
	for _, entry := range entries[s.entries:] {
		if len(s.keys)+len(entry.Events)+len(events) > sliceEvents {
			return true
		}
		for i := range entry.Events {
			s.keys[entry.Events[i].Key] = true
		}
	}
	s.entries = len(entries)
	return slices.ContainsFunc(events, func(event ackproto.Event) bool { return s.keys[event.Key] })
}

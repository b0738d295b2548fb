package hub

import (
	"cmp"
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
func (w *writer) commit(r *request, at moment) (answered bool) {
	memory, ok := w.topic.sequencer.(*inMemory)
	if !ok || w.running || len(r.events) > sliceEvents {
		return false
	}
	events, err := w.revise(r)
	if err != nil {
		return r.refuse(err)
	}
	r.outcome.Receipt = memory.commit(events, r.source, r.idempotency, at)
	w.complete(r, &r.outcome)
	return true
}

func (w *writer) revise(r *request) ([]ackproto.Event, error) {
	if st := w.topic.state; st != nil {
		return st.revise(r)
	}
	return r.events, nil
}

// complete adds its epoch and the count of stale events to the sequencer's answer.
func (w *writer) complete(r *request, outcome *Outcome) {
	if t, receipt := w.topic, &outcome.Receipt; outcome.Err == nil && r.revise == nil {
		receipt.Epoch, receipt.Stale = cmp.Or(receipt.Epoch, t.epoch), staleOf(receipt, len(r.events))
		if receipt.Stale > 0 && !receipt.Duplicate {
			t.account.stale.Add(uint64(receipt.Stale))
		}
	}
}

// staleOf counts those of a request's events that its receipt does not number.
func staleOf(receipt *ackproto.Receipt, events int) int {
	if receipt.First == 0 {
		return events
	}
	return events - int(receipt.Last-receipt.First+1)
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
			w.complete(w.queue[0], &outcome)
			w.finishFirst(outcome)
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

package hub

import "github.com/spillway-gateway/spillway/ackproto"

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

// outcome completes the sequencer's answer with the count of stale events.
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

// next returns the entries of the next append. A request that depends on the
// topic's state waits until those before it have been applied.
func (w *writer) next() (entries []Entry) {
	t := w.topic
	for ahead := 0; len(entries) < len(w.queue); {
		r := w.queue[len(entries)]
		err, revised := r.pipeline.check(r.ticket), t.state != nil && t.state.mayRevise(r, ahead)
		if (err != nil || revised) && len(entries) > 0 {
			break
		}
		if err != nil {
			w.finishFirst(Outcome{Err: err})
			continue
		}
		entry := Entry{Events: r.events, Source: r.source, Idempotency: r.idempotency}
		if revised {
			entry.Revise = func() ([]ackproto.Event, error) {
				t.lock()
				defer t.unlock()
				return w.revise(r)
			}
			return append(entries, entry)
		}
		entries, ahead = append(entries, entry), ahead+len(r.events)
	}
	return entries
}

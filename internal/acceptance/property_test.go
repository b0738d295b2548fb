package acceptance

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// Under random publishes, deletes, acks, joins and leaves: what was offered equals
// the sum of the outcomes, a latest reader ends equal to the topic's state, and no
// other reader has a hole that it was not told of.
func TestInvariantsHoldUnderRandomUse(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		for _, policy := range []ackproto.Policy{ackproto.Wait, ackproto.Latest, ackproto.Disconnect} {
			t.Run(string(policy), func(t *testing.T) {
				gateway := b.start(t, "window: 3, queue: 4, retain: 24, wait_timeout: 1m, policy: "+string(policy))
				publisher := gateway.Client(client.Options{})
				for seed := range uint64(3) {
					w := &world{
						t: t, gateway: gateway, publisher: publisher, policy: policy, topic: fmt.Sprint("seed.", seed),
						random: rand.New(rand.NewPCG(seed, 0)), state: map[string]string{},
					}
					for range 200 {
						w.step()
					}
					w.settle()
				}
				gateway.AwaitMetric(1, "gateway_connections")
				gateway.Await("each offered event to have one outcome", func() bool {
					offered := gateway.Metric("gateway_offered_total")
					return offered > 0 && offered == gateway.Metric("gateway_outcomes_total")
				})
			})
		}
	})
}

// A world is one topic and its readers. Each event's data is the seq that it must get.
type world struct {
	t         *testing.T
	gateway   *harness.Gateway
	publisher *client.Client
	policy    ackproto.Policy
	topic     string
	random    *rand.Rand

	head    uint64
	state   map[string]string
	pending []*client.Pending
	readers []*modelReader
}

func (w *world) step() {
	dice := w.random.IntN(20)
	switch {
	case len(w.readers) == 0 || dice == 0:
		w.join(nil)
	case dice == 1:
		w.join(&ackproto.Position{})
	case dice == 2 || len(w.readers) > 5:
		w.leave(w.random.IntN(len(w.readers)))
	case dice == 3:
		w.resume(w.random.IntN(len(w.readers)))
	case dice < 11:
		w.publish()
	default:
		w.readers[w.random.IntN(len(w.readers))].ackSome(w.random)
	}
}

func (w *world) publish() {
	events := make([]ackproto.Event, 1+w.random.IntN(3))
	for i := range events {
		w.head++
		events[i] = harness.Keyed([]string{"", "a", "b", "c", "d", "e", "f"}[w.random.IntN(7)], w.head)
		w.state[events[i].Key] = string(events[i].Data)
		if key := events[i].Key; key != "" && w.random.IntN(4) == 0 {
			events[i] = harness.Deleted(key)
			delete(w.state, key)
		}
	}
	pending, err := w.publisher.Send(w.t.Context(), client.Request{Topic: w.topic, Events: events})
	require(w.t, err)
	w.pending = append(w.pending, pending)
	if w.policy != ackproto.Wait && w.random.IntN(2) == 0 {
		<-pending.Done()
	}
}

func (w *world) join(since *ackproto.Position) {
	reader := w.gateway.Connect().Subscribe(ackproto.ClientMessage{Topic: w.topic, Since: since})
	r := &modelReader{Reader: reader, topic: w.topic, policy: w.policy, position: reader.Start, view: map[string]ackproto.Event{}, done: make(chan struct{})}
	if since != nil && since.Epoch != "" && w.policy != ackproto.Latest {
		r.position = *since
	}
	go r.read(w.t)
	w.readers = append(w.readers, r)
}

func (w *world) leave(i int) ackproto.Position {
	r := w.readers[i]
	r.Drop()
	<-r.done
	w.readers = slices.Delete(w.readers, i, i+1)
	return r.position
}

func (w *world) resume(i int) { w.join(new(w.leave(i))) }

// settle lets every reader catch up, and then closes them.
func (w *world) settle() {
	w.gateway.Await("every reader of "+w.topic+" to catch up", func() bool {
		w.pending = slices.DeleteFunc(w.pending, w.published)
		behind := len(w.pending)
		for _, r := range slices.Clone(w.readers) {
			if isClosed(r.done) {
				w.resume(slices.Index(w.readers, r))
				behind++
			} else if !r.ackAllAndCompare(w.head, w.state) {
				behind++
			}
		}
		return behind == 0
	})
	if w.policy == ackproto.Latest && !maps.Equal(w.gateway.State(w.topic), w.state) {
		w.t.Errorf("%s holds %v, want %v", w.topic, w.gateway.State(w.topic), w.state)
	}
	for len(w.readers) > 0 {
		w.leave(0)
	}
}

func (w *world) published(pending *client.Pending) bool {
	if !isClosed(pending.Done()) {
		return false
	}
	_, err := pending.Wait(w.t.Context())
	require(w.t, err)
	return true
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// A modelReader checks each message as it arrives, and acks when the world says so.
type modelReader struct {
	*harness.Reader
	topic  string
	policy ackproto.Policy
	done   chan struct{}

	mu       sync.Mutex
	position ackproto.Position
	view     map[string]ackproto.Event
	unacked  []uint64
	eager    bool // it acks all that arrives
}

func (r *modelReader) read(t *testing.T) {
	defer close(r.done)
	for {
		message, err := r.Read()
		if end, ended := errors.AsType[*harness.CloseError](err); ended {
			if dropped := end.Code == 1006; dropped || end.Code == 4001 && r.policy == ackproto.Disconnect {
				return
			}
		} else if err == nil {
			err = r.check(&message)
		}
		if err != nil {
			t.Errorf("%s: %v", r.topic, err)
			return
		}
	}
}

func (r *modelReader) check(m *ackproto.ServerMessage) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Op == ackproto.OpGap && r.policy != ackproto.Latest {
		if m.Reason != ackproto.GapExpired || m.Missed == 0 || r.position.Seq+m.Missed != m.Seq {
			return fmt.Errorf("at %d came a gap of %d to %d, %s", r.position.Seq, m.Missed, m.Seq, m.Reason)
		}
		r.position.Seq = m.Seq
	}
	for _, event := range m.Events {
		switch {
		case !event.Delete && string(event.Data) != strconv.FormatUint(event.Seq, 10):
			return fmt.Errorf("the event %d holds %s", event.Seq, event.Data)
		case r.policy != ackproto.Latest && event.Seq != r.position.Seq+1:
			return fmt.Errorf("%d follows %d without a gap", event.Seq, r.position.Seq)
		case event.Seq <= r.view[event.Key].Seq:
			return fmt.Errorf("the key %q went from %d to %d", event.Key, r.view[event.Key].Seq, event.Seq)
		}
		r.position.Seq, r.view[event.Key], r.unacked = event.Seq, event, append(r.unacked, event.Seq)
	}
	if len(r.unacked) > 3 {
		return fmt.Errorf("the window holds %v", r.unacked)
	}
	if r.eager {
		r.ackLocked(len(r.unacked))
	}
	return nil
}

func (r *modelReader) ackSome(random *rand.Rand) {
	count := 1 + random.IntN(3)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ackLocked(min(count, len(r.unacked)))
}

func (r *modelReader) ackLocked(count int) {
	if count > 0 {
		_ = r.TrySend(ackproto.ClientMessage{Op: ackproto.OpAck, Topic: r.topic, Seq: r.unacked[count-1]}) // it may have been cut
		r.unacked = r.unacked[count:]
	}
}

func (r *modelReader) ackAllAndCompare(head uint64, state map[string]string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.eager = true
	r.ackLocked(len(r.unacked))
	if r.policy != ackproto.Latest {
		return r.position.Seq == head
	}
	view := map[string]string{}
	for key, event := range r.view {
		if !event.Delete {
			view[key] = string(event.Data)
		}
	}
	return maps.Equal(view, state)
}

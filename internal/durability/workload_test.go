//go:build unix

package durability

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
)

const (
	topic   = "payments"
	durable = "topics:\n- {match: fleet, policy: latest, durable: true}\n- {match: '*', policy: wait, durable: true}\n"
)

// A payment says which request it came in, and where.
type payment struct {
	Request string
	Index   int
}

// publishers send requests, each until it is acknowledged.
type publishers struct {
	t        *testing.T
	acked    atomic.Int64
	repeats  atomic.Int64 // answers that showed an earlier attempt to have counted
	stopping atomic.Bool
	running  sync.WaitGroup

	mu       sync.Mutex
	receipts map[string]ackproto.Receipt
}

// startPublishers spreads them over the gateways. A failure moves one to the next.
func startPublishers(t *testing.T, count int, urls ...string) *publishers {
	p := &publishers{t: t, receipts: map[string]ackproto.Receipt{}}
	t.Cleanup(p.running.Wait)
	for publisher := range count {
		p.running.Go(func() {
			rng, place := rand.New(rand.NewPCG(uint64(publisher), 0)), publisher
			for n := 0; !p.stopping.Load() && t.Context().Err() == nil; n++ {
				events, padding := 1+rng.IntN(5), 0
				if publisher == 0 && n%8 == 0 {
					events, padding = 3, 500_000 // more than one NATS message holds
				}
				for p.send(urls[place%len(urls)], fmt.Sprint(publisher, "-", n), events, padding) != nil {
					place++
					select {
					case <-time.After(10 * time.Millisecond):
					case <-t.Context().Done():
						return
					}
				}
			}
		})
	}
	return p
}

func (p *publishers) send(url, key string, events, padding int) error {
	var body []byte
	for i := range events {
		body = fmt.Appendf(body, `{"data":{"request":%q,"index":%d,"pad":"%s"}}`+"\n", key, i, strings.Repeat("x", padding))
	}
	var receipt ackproto.Receipt
	if err := call(p.t.Context(), http.MethodPost, url+"/v1/topics/"+topic, key, body, &receipt); err != nil {
		if code := ackproto.AsError(err).Code; code != ackproto.Unavailable && code != ackproto.WaitTimeout {
			p.t.Errorf("request %s: %v", key, err)
		}
		return err
	}
	if int(receipt.Last-receipt.First)+1 != events {
		p.t.Errorf("request %s has %d events and the receipt %+v", key, events, receipt)
	}
	if receipt.Duplicate {
		p.repeats.Add(1)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.receipts[key] = receipt
	p.acked.Add(1)
	return nil
}

func (p *publishers) awaitMore(requests int) {
	p.t.Helper()
	goal := p.acked.Load() + int64(requests)
	await(p.t, "publishes to be acknowledged", func() bool { return p.acked.Load() >= goal })
}

// finish lets every request be acknowledged, and returns the log that the receipts promise.
func (p *publishers) finish() []payment {
	p.t.Helper()
	p.stopping.Store(true)
	p.running.Wait()
	promised, epochs := map[uint64]payment{}, map[string]bool{}
	for key, receipt := range p.receipts {
		for seq := receipt.First; seq <= receipt.Last; seq++ {
			if other, taken := promised[seq]; taken {
				p.t.Fatalf("event %d was promised to both %s and %s", seq, key, other.Request)
			}
			promised[seq], epochs[receipt.Epoch] = payment{key, int(seq - receipt.First)}, true
		}
	}
	log := make([]payment, len(promised))
	for i := range log {
		if log[i] = promised[uint64(i+1)]; log[i].Request == "" || len(epochs) != 1 {
			p.t.Fatalf("no receipt names event %d, or there are several epochs: %v", i+1, epochs)
		}
	}
	return log
}

// A reader collects a topic, and fails the test on a hole or a changed event.
type reader struct {
	t *testing.T

	mu         sync.Mutex
	log        []payment
	after      ackproto.Position
	repeats    int
	notices    []string
	interrupts int
}

// follow reads from the start or where it left off, or as a named consumer.
func (r *reader) follow(url, consumer string) *client.Client {
	r.t.Helper()
	options := client.Reader{
		Consumer: consumer,
		OnEvent:  r.take,
		OnGap: func(gap ackproto.Gap) error {
			r.t.Errorf("a reader got the gap %+v", gap)
			return context.Canceled
		},
		OnNotice: func(notice ackproto.Notice) error {
			r.with(func() { r.notices = append(r.notices, notice.State) })
			return nil
		},
		OnInterrupted: func(error) { r.with(func() { r.interrupts++ }) },
	}
	if consumer == "" {
		r.with(func() { options.Since = new(r.after) })
	}
	c := dial(r.t, url)
	_, err := c.Subscribe(r.t.Context(), topic, options)
	must(r.t, err)
	return c
}

func (r *reader) with(use func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use()
}

func (r *reader) take(event ackproto.Event, after ackproto.Position) error {
	var got payment
	err := json.Unmarshal(event.Data, &got)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch next := uint64(len(r.log) + 1); {
	case event.Seq == next:
		r.log, r.after = append(r.log, got), after
	case event.Seq < next && r.log[event.Seq-1] == got:
		r.repeats++
	default:
		r.t.Errorf("a reader that had %d events got %+v as event %d", len(r.log), got, event.Seq)
	}
	return err
}

func (r *reader) awaitNotice(state string) {
	r.t.Helper()
	await(r.t, "the notice "+state, func() (seen bool) {
		r.with(func() { seen = len(r.notices) > 0 && r.notices[len(r.notices)-1] == state })
		return seen
	})
}

func (r *reader) wantLog(name string, log []payment, mayRepeat bool) {
	r.t.Helper()
	await(r.t, name+" to have every event", func() (done bool) {
		r.with(func() { done = len(r.log) >= len(log) })
		return done
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, got := range r.log {
		if i >= len(log) || got != log[i] {
			r.t.Fatalf("%s has %+v as event %d, which is not what was acknowledged", name, got, i+1)
		}
	}
	if r.repeats > 0 && !mayRepeat {
		r.t.Errorf("%s got %d events twice", name, r.repeats)
	}
}

// wantStored checks that a gateway holds the log and nothing more.
func (g *gateway) wantStored(t *testing.T, log []payment) {
	t.Helper()
	await(t, "readiness", func() bool { return g.get("/readyz", nil) == nil })
	late := &reader{t: t}
	late.follow(g.url, "")
	late.wantLog("a late reader", log, false)
	if head := g.read(topic + "?limit=1").Seq; head != uint64(len(log)) {
		t.Errorf("the log has %d events, and %d were acknowledged", head, len(log))
	}
}

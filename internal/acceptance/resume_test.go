package acceptance

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestACutReaderResumesFromItsLastAck(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway := b.start(t, "policy: disconnect, window: 1, queue: 2")
		reader := gateway.Subscribe("t")
		gateway.Publish("t", 0)
		acked := reader.Take(1)[0]
		reader.Barrier()
		for value := 1; value <= 5; value++ {
			gateway.Publish("t", value)
		}
		wantClose(t, reader.Socket, ackproto.CauseQueueFull, "t")

		// The replay is longer than the queue, and grows while it is read.
		reader = gateway.Resume("t", ackproto.Position{Epoch: reader.Start.Epoch, Seq: acked.Seq})
		var received []ackproto.Event
		for value := 6; value <= 9; value++ {
			gateway.Publish("t", value)
			received = append(received, reader.Take(1)...)
		}
		wantData(t, append(received, reader.Take(5)...), "1 2 3 4 5 6 7 8 9")
		reader.Synced()
		gateway.Publish("t", 10)
		wantData(t, reader.Take(1), "10")
		wantDisconnects(t, gateway, causes{ackproto.CauseQueueFull: 1})
	})
}

// The handler stalls until its socket has been cut, while a publisher never pauses.
func TestTheGoClientGetsEveryEventOnceThoughItIsCut(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		const count = 1000
		gateway := b.start(t, "policy: disconnect, window: 16, queue: 32")
		cut := make(chan struct{}, count)
		reading := gateway.Client(client.Options{OnRetry: func(error, time.Duration) { cut <- struct{}{} }})
		next := 0
		subscription, err := reading.Subscribe(t.Context(), "t", client.Reader{Limit: count, OnEvent: func(event ackproto.Event, _ ackproto.Position) error {
			if string(event.Data) != fmt.Sprint(next) {
				return fmt.Errorf("received %s in the place of %d", event.Data, next)
			}
			if next++; next == 5 {
				<-cut
			}
			return nil
		}})
		require(t, err)
		for first := 0; first < count; first += 10 {
			gateway.Publish("t", numbers(first, 10)...)
		}
		require(t, subscription.Wait())
		if got := gateway.Disconnects(); got[ackproto.CauseQueueFull] == 0 || len(got) > 1 {
			t.Errorf("the gateway counted %v, want only queue_full", got)
		}
	})
}

func numbers(first, count int) []any {
	values := make([]any, count)
	for i := range values {
		values[i] = first + i
	}
	return values
}

func TestAnExpiredPositionGetsAGap(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway := b.start(t, "policy: disconnect, window: 1, queue: 2, retain: 4")
		var epoch string
		for value := 1; value <= 20; value++ {
			epoch = gateway.Publish("t", value).Epoch
		}
		gateway.Await("old events to go", func() bool {
			var page struct{ Gap *ackproto.Gap }
			require(t, gateway.Do(http.MethodGet, "/v1/topics/t?since=1&epoch="+epoch, nil, &page))
			return page.Gap != nil && page.Gap.Seq == 16
		})

		reader := gateway.Resume("t", ackproto.Position{Epoch: epoch, Seq: 1})
		if gap := reader.Gap(); gap != (ackproto.Gap{Reason: ackproto.GapExpired, Missed: 15, Epoch: epoch, Seq: 16}) {
			t.Errorf("the gap is %+v", gap)
		}
		wantData(t, reader.Take(4), "17 18 19 20")
		reader.Synced()
	})
}

func TestAPositionThatNeverWasGetsAReset(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway := b.start(t, "policy: disconnect")
		epoch := gateway.Publish("t", 1, 2).Epoch
		for _, since := range []ackproto.Position{{Epoch: epoch, Seq: 3}, {Epoch: "other", Seq: 1}} {
			reader := gateway.Resume("t", since)
			if gap := reader.Gap(); gap != (ackproto.Gap{Reason: ackproto.GapReset, Epoch: epoch}) {
				t.Errorf("from %v, the gap is %+v", since, gap)
			}
			wantData(t, reader.Take(2), "1 2")
			reader.Synced()
		}
	})
}

func TestAPositionFromBeforeARestartContinuesOnlyIfTheLogDoes(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway := b.start(t, "policy: disconnect")
		before := gateway.Publish("t", 1)
		gateway.Restart()
		after := gateway.Publish("t", 2, 3) // so that the old seq exists again

		reader := gateway.Resume("t", ackproto.Position{Epoch: before.Epoch, Seq: before.Last})
		if !b.durable && !b.cluster {
			if gap := reader.Gap(); gap.Reason != ackproto.GapReset || gap.Epoch != after.Epoch || gap.Epoch == before.Epoch {
				t.Errorf("the gap is %+v", gap)
			}
		}
		wantData(t, reader.Take(2), "2 3")
	})
}

func TestANamedConsumerContinuesAfterWhatItsHandlerFinished(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `topics: [{match: t, policy: wait, durable: true}]`)
	gateway.Publish("t", 1, 2, 3, 4)
	for _, want := range []string{"1 2", "3 4"} {
		c := gateway.Client(client.Options{})
		var handled []ackproto.Event
		subscription, err := c.Subscribe(t.Context(), "t", client.Reader{Consumer: "ledger", Limit: 2, OnEvent: func(event ackproto.Event, _ ackproto.Position) error {
			handled = append(handled, event)
			return nil
		}})
		require(t, err)
		require(t, subscription.Wait())
		wantData(t, handled, want)
		c.Close()
		gateway.Restart()
	}
}

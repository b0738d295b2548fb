package acceptance

import (
	"fmt"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// withFullQueue returns a reader that is processing the value first, while the next
// two fill its queue.
func withFullQueue(t *testing.T, b backend, rule string, first int) (*harness.Gateway, *harness.Reader, ackproto.Event) {
	t.Helper()
	gateway := b.start(t, "window: 1, queue: 2, "+rule)
	reader := gateway.Subscribe("t")
	reader.Synced()
	gateway.Publish("t", first)
	processing := reader.Next()
	gateway.Publish("t", first+1)
	gateway.Publish("t", first+2)
	return gateway, reader, processing
}

// The next three tests are one input with three outcomes: the reader is processing
// 0, 1 and 2 wait, and 3 arrives.

func TestWaitHoldsThePublisherUntilTheReaderAcks(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway, reader, zero := withFullQueue(t, b, "policy: wait, wait_timeout: 1m", 0)
		three := publishInBackground(gateway, 3)
		gateway.AwaitHeld("t", 1)
		gateway.Publish("other", "is not held")
		if head := gateway.Topic("t").Seq; head != 3 || len(three) > 0 {
			t.Errorf("the topic has %d events, or the publisher has its answer, before any ack", head)
		}

		reader.Ack(zero)
		require(t, <-three)
		wantData(t, reader.Take(3), "1 2 3")
		wantDisconnects(t, gateway, nil)
	})
}

func TestLatestSkipsTheOldestWaitingEvent(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		for first, want := range map[int]string{0: "2 3", 9: "11 12"} {
			gateway, reader, processing := withFullQueue(t, b, "policy: latest", first)
			gateway.Publish("t", first+3)

			reader.Ack(processing)
			if gap := reader.Gap(); gap != (ackproto.Gap{Reason: ackproto.GapSkipped, Missed: 1}) {
				t.Errorf("the gap is %+v, want one event skipped", gap)
			}
			wantData(t, reader.Take(2), want)
			gateway.AwaitMetric(1, "gateway_outcomes_total", "outcome=skipped")
			wantDisconnects(t, gateway, nil)
		}
	})
}

func TestDisconnectCutsTheReaderAndServesTheOthers(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway, reader, _ := withFullQueue(t, b, "policy: disconnect", 0)
		other := gateway.Subscribe("t")
		wantDisconnects(t, gateway, nil)
		gateway.Publish("t", 3)

		end, more := reader.Closed()
		if end.Code != 4001 || len(more) > 0 {
			t.Errorf("closed with %v after %d more events", end, len(more))
		}
		wantData(t, other.Take(1), "3")
		gateway.AwaitMetric(2, "gateway_outcomes_total", "outcome=abandoned")
		gateway.AwaitMetric(1, "gateway_outcomes_total", "outcome=unconfirmed")
		wantDisconnects(t, gateway, causes{ackproto.CauseQueueFull: 1})
	})
}

func TestAPublishThatTimesOutReachesNobody(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway, reader, zero := withFullQueue(t, b, "policy: wait, wait_timeout: 500ms", 0)
		other := gateway.Subscribe("t")
		_, err := gateway.TryPublish("t", 3)
		wantRefusal(t, err, ackproto.WaitTimeout, "nothing was published")

		reader.Ack(zero)
		wantData(t, reader.Take(2), "1 2")
		gateway.Publish("t", 4)
		wantData(t, reader.Take(1), "4")
		wantData(t, other.Take(1), "4")
	})
}

func TestHeldPublishesAreAdmittedWholeAndInOrder(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway, reader, zero := withFullQueue(t, b, "policy: wait, wait_timeout: 1m", 0)
		pair := publishInBackground(gateway, 3, 4)
		gateway.AwaitHeld("t", 1)
		single := publishInBackground(gateway, 5)
		gateway.AwaitHeld("t", 2)

		reader.Ack(zero)
		one := reader.Next()
		if topic := gateway.Topic("t"); topic.Seq != 3 || topic.Held != 2 {
			t.Errorf("with room for one event, the topic has %d and holds %d requests", topic.Seq, topic.Held)
		}
		reader.Ack(one)
		wantData(t, reader.Take(4), "2 3 4 5")
		require(t, <-pair)
		require(t, <-single)
	})
}

// The socket's acks come behind its publishes, and only they can release those.
func TestHeldPublishesDoNotBlockTheSameSocketsAcks(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		const count = 5000 // more than a socket may leave unanswered
		gateway := b.start(t, "policy: wait, window: 100, queue: 100, wait_timeout: 1m")
		socket := gateway.Subscribe("t").Socket
		for i := range count {
			socket.Send(publishMessage(i, fmt.Sprint(i)))
		}
		for published, received := 0, 0; published < count || received < count; {
			message, err := socket.Read()
			require(t, err)
			switch message.Op {
			case ackproto.OpError:
				t.Fatalf("publish %s: %s", message.ID, message.Message)
			case ackproto.OpPublished:
				published++
			case ackproto.OpAckRequest:
				socket.Send(ackproto.ClientMessage{Op: ackproto.OpAck, Topic: "t", Seq: message.Seq})
			default:
			}
			for _, event := range message.Events {
				if string(event.Data) != fmt.Sprint(received) {
					t.Fatalf("received %s in the place of %d", event.Data, received)
				}
				received++
			}
		}
	})
}

func TestLatestKeepsEveryKeysLastWordInAQueueOfOne(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway := b.start(t, "policy: latest, window: 1, queue: 1")
		reader := gateway.Subscribe("t")
		gateway.Publish("t", harness.Keyed("gone", 0))
		processing := reader.Next()
		gateway.Publish("t", harness.Keyed("quiet", 1), harness.Deleted("gone"))
		for value := range 10 {
			gateway.Publish("t", harness.Keyed("busy", value))
		}

		reader.Ack(processing)
		if gap := reader.Gap(); gap.Missed != 9 {
			t.Errorf("the gap is %+v, want nine events skipped", gap)
		}
		got := map[string]string{}
		for _, event := range reader.Take(3) {
			got[event.Key] = string(event.Data)
		}
		if want := "map[busy:9 gone: quiet:1]"; fmt.Sprint(got) != want {
			t.Errorf("received %v, want %s", got, want)
		}
	})
}

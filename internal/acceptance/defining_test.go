package acceptance

import (
	"maps"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// The promise that the gateway is built around: a reader that stops acking is
// closed, once and with its reason, and the reader beside it notices nothing.
func TestASlowReaderIsCutAndAFastOneIsNot(t *testing.T) {
	for _, order := range [][]string{{"fast", "slow"}, {"slow", "fast"}} {
		t.Run(order[0]+" subscribes first", func(t *testing.T) {
			before := goleak.IgnoreCurrent()
			gateway := harness.Start(t, `topics: [{match: chat, policy: disconnect, window: 1, queue: 2}]`)
			readers := map[string]*harness.Reader{}
			for _, name := range order {
				readers[name] = gateway.Subscribe("chat")
			}
			fast, slow := readers["fast"], readers["slow"]

			// slow never acks. So 0 fills its window, 1 and 2 fill its queue, and 3 is one too many.
			var received []ackproto.Event
			for value := range 9 {
				gateway.Publish("chat", value)
				event := fast.Next()
				fast.Ack(event)
				fast.Barrier() // the gateway has the ack before the next publish
				received = append(received, event)
			}

			if got := harness.Data(received...); !slices.Equal(got, []string{"0", "1", "2", "3", "4", "5", "6", "7", "8"}) {
				t.Errorf("fast received %v, want 0 to 8 in order", got)
			}
			end, events := slow.Closed()
			if got := harness.Data(events...); !slices.Equal(got, []string{"0"}) {
				t.Errorf("slow received %v, want only 0", got)
			}
			if end.Code != 4001 || end.Reason != "queue_full: chat" {
				t.Errorf("slow was closed with %d %q, want 4001 and the topic", end.Code, end.Reason)
			}
			if got := gateway.Disconnects(); !maps.Equal(got, map[ackproto.Cause]int{ackproto.CauseQueueFull: 1}) {
				t.Errorf("the gateway counted %v, want exactly one queue_full", got)
			}

			fast.Close()
			gateway.Stop()
			goleak.VerifyNone(t, before)
		})
	}
}

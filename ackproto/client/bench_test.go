package client_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// Each benchmark shares its process with the gateway, and an operation here is one
// event of 128 bytes.
var sample = ackproto.Event{Data: fmt.Appendf(nil, `{"id":"bus-7","lat":47.3769,"lon":8.5417,"speed":12.5,"note":"%064d"}`, 0)}

func pipeline(b *testing.B, c *client.Client, batch int) {
	events := slices.Repeat([]ackproto.Event{sample}, batch)
	var last *client.Pending
	for left := b.N; left > 0; left -= batch {
		last = must(c.Send(b.Context(), client.Request{Topic: "t", Events: events[:min(batch, left)]}))(b)
	}
	if receipt := must(last.Wait(b.Context()))(b); receipt.Last != uint64(b.N) {
		b.Fatalf("%d of %d events were published", receipt.Last, b.N)
	}
}

func reportRate(b *testing.B) { b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s") }

func BenchmarkSend(b *testing.B) {
	for _, batch := range []int{1, 100} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			c := harness.Start(b, "").Client(client.Options{})
			b.ResetTimer()
			pipeline(b, c, batch)
			reportRate(b)
		})
	}
}

func BenchmarkPublishAndWait(b *testing.B) {
	c := harness.Start(b, "").Client(client.Options{})
	for b.Loop() {
		must(c.Publish(b.Context(), "t", sample))(b)
	}
	reportRate(b)
}

// BenchmarkSubscribe includes the publishing of what it reads.
func BenchmarkSubscribe(b *testing.B) {
	gateway := harness.Start(b, `topics: [{match: t, policy: wait}]`)
	reader := client.Reader{Limit: b.N, OnEvent: func(ackproto.Event, ackproto.Position) error { return nil }}
	subscription := must(gateway.Client(client.Options{}).Subscribe(b.Context(), "t", reader))(b)
	publisher := gateway.Client(client.Options{})
	b.ResetTimer()
	pipeline(b, publisher, 100)
	if err := subscription.Wait(); err != nil {
		b.Fatal(err)
	}
	reportRate(b)
}

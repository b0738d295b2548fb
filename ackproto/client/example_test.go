package client_test

import (
	"context"
	"fmt"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/server"
)

// startGateway stands in for a gateway that runs elsewhere.
func startGateway() (url string, stop func()) {
	cfg, err := config.Parse("example", []byte(`{listen: "127.0.0.1:0", topics: [{match: fleet, policy: latest}, {match: "*", policy: disconnect}]}`))
	check(err)
	gateway, err := server.Start(cfg, server.Options{})
	check(err)
	return gateway.URL(), func() { gateway.Stop(context.Background()) }
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	url, stop := startGateway()
	defer stop()
	ctx := context.Background()

	c, err := client.Dial(ctx, url, client.Options{})
	check(err)
	defer c.Close()

	chat, err := c.Subscribe(ctx, "chat", client.Reader{
		Limit: 1,
		OnEvent: func(event ackproto.Event, _ ackproto.Position) error {
			fmt.Println(event.Seq, string(event.Data))
			return nil
		},
	})
	check(err)
	_, err = c.Publish(ctx, "chat", ackproto.Event{Data: []byte(`"hello"`)})
	check(err)
	check(chat.Wait())
	// Output: 1 "hello"
}

func ExampleClient_Latest() {
	url, stop := startGateway()
	defer stop()
	ctx := context.Background()
	c, err := client.Dial(ctx, url, client.Options{})
	check(err)
	defer c.Close()

	_, err = c.Publish(ctx, "fleet",
		ackproto.Event{Key: "bus-7", Data: []byte(`{"stop":1}`)},
		ackproto.Event{Key: "bus-7", Data: []byte(`{"stop":2}`)},
	)
	check(err)

	fleet, err := c.Latest(ctx, "fleet", client.StateOptions{})
	check(err)
	bus, _ := fleet.Get("bus-7")
	fmt.Println(fleet.Len(), string(bus.Data))
	// Output: 1 {"stop":2}
}

func ExampleClient_Send() {
	url, stop := startGateway()
	defer stop()
	ctx := context.Background()
	c, err := client.Dial(ctx, url, client.Options{})
	check(err)
	defer c.Close()

	var sent []*client.Pending
	for i := range 3 {
		pending, err := c.Send(ctx, client.Request{Topic: "chat", Events: []ackproto.Event{{Data: fmt.Append(nil, i)}}})
		check(err)
		sent = append(sent, pending)
	}
	for _, pending := range sent {
		receipt, err := pending.Wait(ctx)
		check(err)
		fmt.Println(receipt.First)
	}
	// Output:
	// 1
	// 2
	// 3
}

func ExampleSubscription_SetView() {
	url, stop := startGateway()
	defer stop()
	ctx := context.Background()
	c, err := client.Dial(ctx, url, client.Options{})
	check(err)
	defer c.Close()

	_, err = c.Publish(ctx, "fleet",
		ackproto.Event{Key: "near", Data: []byte(`{"lat":47.4,"lon":8.5,"route":"9"}`)},
		ackproto.Event{Key: "far", Data: []byte(`{"lat":46.9,"lon":7.4,"route":"7"}`)},
	)
	check(err)

	fleet, err := c.Latest(ctx, "fleet", client.StateOptions{View: ackproto.View{BBox: []float64{8.4, 47.3, 8.7, 47.5}}, Locate: true})
	check(err)
	bus, _ := fleet.Get("near")
	fmt.Println(fleet.Len(), bus.At)

	check(fleet.SetView(ctx, ackproto.View{Where: map[string]any{"route": "7"}}))
	bus, _ = fleet.Get("far")
	fmt.Println(fleet.Len(), bus.At)
	// Output:
	// 1 [8.5 47.4]
	// 1 [7.4 46.9]
}

func ExampleClient_History() {
	url, stop := startGateway()
	defer stop()
	ctx := context.Background()
	c, err := client.Dial(ctx, url, client.Options{})
	check(err)
	defer c.Close()
	for i := range 5 {
		_, err = c.Publish(ctx, "chat", ackproto.Event{Data: fmt.Append(nil, i)})
		check(err)
	}

	for options := (client.HistoryOptions{Limit: 2}); ; {
		page, err := c.History(ctx, "chat", options)
		check(err)
		fmt.Println("from", page.Events[0].Seq, "to", page.Position.Seq)
		if options.Before = page.Older; page.Older == nil {
			break
		}
	}
	// Output:
	// from 4 to 5
	// from 2 to 3
	// from 1 to 1
}

func ExampleClient_PublishMany() {
	url, stop := startGateway()
	defer stop()
	ctx := context.Background()
	c, err := client.Dial(ctx, url, client.Options{})
	check(err)
	defer c.Close()

	results, err := c.PublishMany(ctx, client.Publication{
		Topics: []string{"inbox.ada", "inbox.bob"},
		Events: []ackproto.Event{{Data: []byte(`"hello"`)}},
	})
	check(err)
	for _, result := range results {
		fmt.Println(result.Topic, result.Last, result.Error == nil)
	}
	// Output:
	// inbox.ada 1 true
	// inbox.bob 1 true
}

// Ledger applies each payment of a durable topic once, although delivery is at
// least once.
//
// A payment is acked only after it is in the journal on disk. A crash between
// the two brings it again, and then its id shows that it has been applied.
//
//	gateway serve --config examples/ledger/gateway.yaml
//	go run ./examples/ledger
//	curl -H 'Idempotency-Key: p1' -d '{"data":{"id":"p1","account":"ann","cents":500}}' 127.0.0.1:8080/v1/topics/payments
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
)

func main() {
	url := flag.String("url", "http://127.0.0.1:8080", "the gateway")
	path := flag.String("journal", "ledger.jsonl", "where applied payments are kept")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *url, *path, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url, path string, out io.Writer) error {
	book, err := openJournal(path)
	if err != nil {
		return err
	}
	defer book.close()

	var options client.Options
	if token := os.Getenv("GATEWAY_TOKEN"); token != "" {
		options.Token = client.StaticToken(token)
	}
	gateway, err := client.Dial(ctx, url, options)
	if err != nil {
		return err
	}
	defer gateway.Close()

	subscription, err := gateway.Subscribe(ctx, "payments", client.Reader{
		Consumer: "ledger",
		OnEvent:  func(event ackproto.Event, _ ackproto.Position) error { return handle(book, event, out) },
	})
	if err != nil {
		return err
	}
	if err := subscription.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// handle has the event acked by returning nil.
func handle(book *journal, event ackproto.Event, out io.Writer) error {
	var p payment
	switch err := json.Unmarshal(event.Data, &p); {
	case err != nil || p.ID == "" || p.Account == "":
		fmt.Fprintf(out, "event %d is no payment\n", event.Seq) // an error would bring it back for ever
	case book.applied[p.ID]:
		fmt.Fprintf(out, "%s was applied before\n", p.ID)
	default:
		if err := book.record(p); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s leaves %s with %d\n", p.ID, p.Account, book.balances[p.Account])
	}
	return nil
}

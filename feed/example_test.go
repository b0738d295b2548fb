package feed_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/spillway-gateway/spillway/feed"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	poller, err := feed.New(feed.Config[string]{
		PerKey:   true,
		Keys:     []string{"BTC", "ETH"},
		Interval: 5 * time.Second,
		Fetch:    func(context.Context, string) (string, error) { return "64000.00", nil },
		Deliver: func(_ context.Context, key, price string) error {
			fmt.Println(key, price)
			return nil
		},
		OnState: func(s feed.Status) {
			fmt.Println("quotes are", s.State)
			stop()
		},
	})
	if err != nil {
		log.Print(err)
		return
	}
	poller.Run(ctx)
	// Output:
	// BTC 64000.00
	// quotes are live
}

package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestAToolThatCannotAckSubscribesInTheURL(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `topics: [{match: jobs, policy: wait}, {match: "*", policy: disconnect, window: 1, queue: 2}]`)
	socket := gateway.ConnectWith("topic=a&topic=b%3A1&topic=jobs&ack=false", "")
	var start []string
	for range 5 {
		message, err := socket.Read()
		require(t, err)
		start = append(start, fmt.Sprint(message.Op, " ", message.Topic))
	}
	if slices.Sort(start); !slices.Equal(start, []string{"error jobs", "subscribed a", "subscribed b:1", "synced a", "synced b:1"}) {
		t.Errorf("the socket began with %q", start)
	}

	for value := range 10 { // more than a window and a queue
		topic := []string{"a", "b:1"}[value%2]
		gateway.Publish(topic, value)
		message, err := socket.Read() // and no ack request
		require(t, err)
		if wantData(t, message.Events, fmt.Sprint(value)); message.Topic != topic {
			t.Errorf("%d came on %s", value, message.Topic)
		}
	}
	gateway.AwaitMetric(10, "gateway_outcomes_total", "outcome=sent")
	wantDisconnects(t, gateway, nil)
}

func TestAURLSubscriptionWaitsForAuth(t *testing.T) {
	t.Parallel()
	gateway := harness.Config{AccessControl: true}.Start(t)
	socket := gateway.ConnectWith("topic=t", "")
	socket.Barrier()
	gateway.Publish("t", 1)
	socket.Send(ackproto.ClientMessage{Op: ackproto.OpAuth, Token: gateway.Token(harness.Grant{Subscribe: []string{"t"}})})
	socket.Expect(ackproto.OpAuthenticated)
	socket.Expect(ackproto.OpSubscribed)
	socket.Expect(ackproto.OpSynced)
	gateway.Publish("t", 2)
	wantData(t, socket.Expect(ackproto.OpEvents).Events, "2")
}

func TestARefreshKeepsWhatTheNewTokenGrantsAndEndsTheRest(t *testing.T) {
	t.Parallel()
	gateway := harness.Config{AccessControl: true}.Start(t)
	subscribed := make(chan struct{})
	var refreshing atomic.Bool
	c := gateway.Client(client.Options{Token: func(ctx context.Context) (string, error) {
		if !refreshing.Swap(true) {
			return gateway.Token(harness.Grant{Subscribe: []string{"*"}, TTL: 4 * time.Second}), nil
		}
		select {
		case <-subscribed:
		case <-ctx.Done():
		}
		return gateway.Token(harness.Grant{Subscribe: []string{"kept"}}), nil
	}})
	// This socket's token is never refreshed, and lasts at least as long.
	stale := gateway.ConnectWith("", gateway.Token(harness.Grant{TTL: 4 * time.Second}))
	reader := client.Reader{Limit: 2, OnEvent: func(ackproto.Event, ackproto.Position) error { return nil }}
	kept, err := c.Subscribe(t.Context(), "kept", reader)
	require(t, err)
	lost, err := c.Subscribe(t.Context(), "lost", reader)
	require(t, err)
	close(subscribed)

	gateway.Publish("kept", 1)
	if end, ok := errors.AsType[*client.UnsubscribedError](lost.Wait()); !ok || end.Reason != ackproto.UnsubscribedForbidden {
		t.Errorf("the other subscription ended with %v", lost.Wait())
	}
	wantClose(t, stale, ackproto.CauseTokenExpired, "")
	gateway.Publish("kept", 2)
	require(t, kept.Wait())
	wantDisconnects(t, gateway, causes{ackproto.CauseTokenExpired: 1})
}

func TestAStopAnswersHeldPublishersAndFlushesBeforeItCloses(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway, reader, zero := withFullQueue(t, b, "policy: wait, wait_timeout: 1m", 0)
		held := publishInBackground(gateway, 3)
		gateway.AwaitHeld("t", 1)
		var stopping sync.WaitGroup
		defer stopping.Wait()
		stopping.Go(gateway.Stop)

		wantRefusal(t, <-held, ackproto.Unavailable, "")
		wantRefusal(t, gateway.Do(http.MethodGet, "/readyz", nil, nil), ackproto.Unavailable, "shutting down")
		wantClose(t, gateway.Connect(), ackproto.CauseShutdown, "")

		reader.Ack(zero)
		wantData(t, []ackproto.Event{reader.Take(1)[0], reader.Next()}, "1 2")
		if end, more := reader.Closed(); end.Code != 1001 || len(more) > 0 {
			t.Errorf("closed with %v after %d more events", end, len(more))
		}
	})
}

func TestADrainSpreadsItsCloses(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `drain: 1h`)
	sockets := []*harness.Socket{gateway.Subscribe("t").Socket, gateway.Subscribe("t").Socket}
	var stopping sync.WaitGroup
	stopping.Go(gateway.Stop)
	gateway.AwaitMetric(1, "gateway_disconnects_total", "cause=shutdown")

	// The other one's turn is half an hour away. Once it leaves, the stop need not wait.
	open := gateway.Connections()
	if len(open) != 1 {
		t.Fatalf("%d sockets are open", len(open))
	}
	for _, socket := range sockets {
		socket.Close()
	}
	stopping.Wait()
}

func TestABadCookieCountsOnlyAgainstAClientWithNoToken(t *testing.T) {
	t.Parallel()
	gateway := harness.Config{AccessControl: true, YAML: "auth: {cookie: live}"}.Start(t)
	grant := harness.Grant{Subscribe: []string{"t"}}
	token := gateway.Token(grant)
	grant.TTL = -time.Hour
	browser := gateway.With("Cookie", "live="+gateway.Token(grant))

	withToken := browser.Connect()
	withToken.Send(ackproto.ClientMessage{Op: ackproto.OpAuth, Token: token})
	if m := withToken.Expect(ackproto.OpAuthenticated); m.ExpiresIn < 3_000_000 || m.ExpiresIn > 3_600_000 {
		t.Errorf("a token for an hour expires in %d ms", m.ExpiresIn)
	}
	withToken.Subscribe(ackproto.ClientMessage{Topic: "t"})

	without := browser.Connect()
	without.Send(`{"op":"subscribe","topic":"t"}`)
	wantClose(t, without, ackproto.CauseTokenExpired, "")
}

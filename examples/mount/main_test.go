package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestOnlyThoseWhoLoggedInSeeOrders(t *testing.T) {
	app, gateway, err := newApp()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = gateway.Shutdown(context.WithoutCancel(t.Context())) })
	call := func(method, path string) http.Header {
		reply := httptest.NewRecorder()
		app.ServeHTTP(reply, httptest.NewRequest(method, path, nil))
		return reply.Header()
	}
	live := harness.App{Handler: app, Prefix: "/live"}.Start(t)

	session, err := http.ParseSetCookie(call(http.MethodGet, "/login/ada").Get("Set-Cookie"))
	if err != nil {
		t.Fatal(err)
	}
	ada := live.With("Cookie", "session="+session.Value).Subscribe("orders")
	ada.Synced()
	call(http.MethodPost, "/orders/1041/shipped")
	if event := ada.Next(); event.Key != "1041" || string(event.Data) != `{"state":"shipped"}` {
		t.Errorf("got %s: %s", event.Key, event.Data)
	}

	err = live.With("Cookie", "session=guessed").Do(http.MethodGet, "/v1/topics/orders", nil, nil)
	if err == nil || ackproto.AsError(err).Code != ackproto.Unauthorized {
		t.Errorf("a stranger got %v", err)
	}
}

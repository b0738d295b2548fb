package harness_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/spillway-gateway/spillway"
	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// newApp mounts a gateway under /live, behind a login.
func newApp(t *testing.T) http.Handler {
	t.Helper()
	mounted, err := spillway.New(spillway.Config{}, spillway.Options{OpenTo: spillway.Everybody})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = mounted.Shutdown(context.WithoutCancel(t.Context())) })
	return http.StripPrefix("/live", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("session"); err != nil {
			http.Error(w, "log in first", http.StatusUnauthorized)
			return
		}
		mounted.ServeHTTP(w, r)
	}))
}

func TestReadersTestAnAppThroughItsOwnLogin(t *testing.T) {
	stranger := harness.App{Handler: newApp(t), Prefix: "/live/"}.Start(t)
	ada := stranger.With("Cookie", "session=ada")

	reader := ada.Subscribe("t")
	ada.Publish("t", 1)
	if _, err := ada.Client(client.Options{}).Publish(t.Context(), "t", ackproto.Event{Data: []byte("2")}); err != nil {
		t.Fatal(err)
	}
	if got := harness.Data(reader.Take(2)...); got[0] != "1" || got[1] != "2" {
		t.Errorf("got %v", got)
	}
	if _, err := stranger.TryPublish("t", 3); err == nil {
		t.Error("one caller's cookie served another")
	}
}

package spillway_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway"
	"github.com/spillway-gateway/spillway/ackproto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var open = spillway.Options{OpenTo: spillway.Everybody}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(yaml string) spillway.Config {
	config := must(spillway.ParseConfig([]byte(yaml)))
	config.Drain = 1
	return config
}

func start(t testing.TB, config spillway.Config, options spillway.Options) *spillway.Gateway {
	t.Helper()
	if options.Logger == nil {
		options.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	g, err := spillway.New(config, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(context.WithoutCancel(t.Context())) })
	return g
}

func event(key string, value any) spillway.Event {
	return spillway.Event{Key: key, Data: must(json.Marshal(value))}
}

// publish publishes each value in a request of its own.
func publish(t *testing.T, g *spillway.Gateway, topic string, values ...any) {
	t.Helper()
	for _, value := range values {
		if _, err := g.Publish(t.Context(), topic, event("", value)); err != nil {
			t.Fatal(err)
		}
	}
}

func subscribe(t *testing.T, g *spillway.Gateway, topic string, options spillway.SubscribeOptions) *spillway.Subscription {
	t.Helper()
	s, err := g.Subscribe(t.Context(), topic, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func wantNext(t *testing.T, s *spillway.Subscription, data ...string) {
	t.Helper()
	for _, want := range data {
		if got, err := s.Next(t.Context()); err != nil || string(got.Data) != want {
			t.Fatalf("got %.100s and %v, want %.100s", got.Data, err, want)
		}
	}
}

func wantEnd(t *testing.T, s *spillway.Subscription, cause ackproto.Cause) {
	t.Helper()
	got, err := s.Next(t.Context())
	if ended, ok := errors.AsType[*spillway.EndedError](err); !ok || ended.Cause != cause {
		t.Fatalf("got %s and %v, want the end by %s", got.Data, err, cause)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

// wantReply makes a request, with headers as names and values in turn. It checks
// the status and a part of the body, and returns the URL at which redirects ended.
func wantReply(t *testing.T, status int, part, method, url, body string, headers ...string) (endedAt string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))
	request.Close = true
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if text := string(must(io.ReadAll(response.Body))); response.StatusCode != status || !strings.Contains(text, part) {
		t.Errorf("%s %s: got %d %.300s\nwant %d with %q", method, url, response.StatusCode, text, status, part)
	}
	return response.Request.URL.String()
}

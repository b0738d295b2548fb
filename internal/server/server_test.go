package server_test

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/auth"
	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/server"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAFailedStartSaysWhatToChangeAndLeavesNothing(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, c := range []struct {
		config config.File
		advice string
	}{
		{config.File{Listen: ":0"}, "set GATEWAY_API_KEY or GATEWAY_JWT_SECRET"},
		{config.File{Listen: "0.0.0.0:0"}, "set GATEWAY_API_KEY or GATEWAY_JWT_SECRET"},
		{config.File{Listen: "[::]:0"}, "set GATEWAY_API_KEY or GATEWAY_JWT_SECRET"},
		{config.File{Listen: "127.0.0.1:0", Config: config.Config{Origins: []string{"http://localhost:*", "https://app.example"}}}, "origins names https://app.example"},
		{config.File{Listen: "127.0.0.1:0", Config: config.Config{Origins: []string{"*"}}}, "set GATEWAY_API_KEY or GATEWAY_JWT_SECRET"},
		{config.File{Listen: "8080"}, "HOST:PORT"},
		{config.File{Listen: taken.Addr().String()}, "choose another port"},
		{config.File{Listen: "127.0.0.1:0", Config: config.Config{Auth: auth.Config{JWTSecret: "short"}}}, "at least 32"},
		{config.File{Listen: "127.0.0.1:0", TLS: config.TLS{Cert: "absent.pem", Key: "absent.pem"}}, "absent.pem"},
	} {
		started, err := server.Start(c.config, server.Options{})
		if err == nil {
			started.Stop(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), c.advice) {
			t.Errorf("%s: got %v, want %q", c.config.Listen, err, c.advice)
		}
	}
}

func wantUnavailable(t *testing.T, what string, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*ackproto.Error](err); !ok || refusal.Code != ackproto.Unavailable {
		t.Errorf("%s: got %v, want unavailable", what, err)
	}
}

func TestAStopFailsReadinessAnswersPublishersAndFlushesBeforeItCloses(t *testing.T) {
	g := harness.Start(t, "drain: 1m\ntopics: [{match: jobs, policy: wait, window: 1, queue: 2, wait_timeout: 1m}]")
	reader := g.Subscribe("jobs")
	reader.Synced()
	g.Publish("jobs", 1)
	first := reader.Next()
	g.Publish("jobs", 2, 3)
	held := make(chan error, 1)
	go func() {
		_, err := g.TryPublish("jobs", 4)
		held <- err
	}()
	g.AwaitHeld("jobs", 1)

	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(g.Stop)
	wantUnavailable(t, "the held publish", <-held)
	wantUnavailable(t, "readiness", g.Do(http.MethodGet, "/readyz", nil, nil))
	_, err := g.TryPublish("jobs", 5)
	wantUnavailable(t, "a new publish", err)
	if err := g.Do(http.MethodGet, "/healthz", nil, nil); err != nil {
		t.Errorf("liveness: %v", err)
	}
	if closed, _ := g.Connect().Closed(); closed.Code != 1001 {
		t.Errorf("a new socket: got %v", &closed)
	}

	reader.Ack(first)
	second := reader.Next()
	reader.Ack(second)
	closed, rest := reader.Closed()
	if got := strings.Join(harness.Data(append([]ackproto.Event{second}, rest...)...), " "); got != "2 3" || closed.Code != 1001 {
		t.Errorf("got %q and then %v, want the accepted 2 and 3 and then 1001", got, &closed)
	}
}

func TestAStopClosesSocketsInTurn(t *testing.T) {
	g := harness.Start(t, "drain: 1h")
	sockets := []*harness.Socket{g.Connect(), g.Connect()}
	ended := make(chan *harness.Socket, len(sockets))
	var running sync.WaitGroup
	defer running.Wait()
	for _, s := range sockets {
		s.Barrier()
		running.Go(func() {
			_, _ = s.Read() // nothing comes but the end
			ended <- s
		})
	}
	running.Go(g.Stop)
	<-ended
	if open := g.Metric("gateway_connections"); open != 1 {
		t.Errorf("%v sockets are open, want the one whose turn is in half an hour", open)
	}
	g.Kick(g.Connections()[0].ID) // with none left, the stop does not wait out its period
}

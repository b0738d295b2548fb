package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// runDemo runs the demo until the test ends, and returns the address that it prints.
func runDemo(t *testing.T) (url string) {
	t.Helper()
	t.Setenv(apiKeyVariable, "")
	t.Setenv(jwtSecretVariable, "")
	earlier := goleak.IgnoreCurrent()
	printed, out := io.Pipe()
	go func() {
		out.CloseWithError(run(t.Context(), []string{"demo", "--listen=127.0.0.1:0"}, &stdio{out: out, err: io.Discard}))
	}()
	t.Cleanup(func() {
		if _, err := io.Copy(io.Discard, printed); err != nil {
			t.Error(err)
		}
		goleak.VerifyNone(t, earlier)
	})
	if _, err := fmt.Fscanf(bufio.NewReader(printed), "\nOpen %s", &url); err != nil {
		t.Fatal(err)
	}
	return url
}

func wantDemoStatus(t *testing.T, want int, method, url, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != want {
		t.Fatalf("%s %s: status %d, want %d", method, url, reply.StatusCode, want)
	}
}

func TestTheDemosFleetFallsSilentWhileItsUpstreamIsBroken(t *testing.T) {
	url := runDemo(t)
	ws, _, err := websocket.Dial(t.Context(), url+"/v1/ws?topic=fleet&ack=false", nil) //nolint:bodyclose // the library does
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = ws.CloseNow() }()
	ws.SetReadLimit(-1)
	buses := map[string]bool{}
	readUntil := func(reached func(ackproto.ServerMessage) bool) {
		for message := (ackproto.ServerMessage{}); !reached(message); {
			message = ackproto.ServerMessage{}
			if err := wsjson.Read(t.Context(), ws, &message); err != nil {
				t.Fatal(err)
			}
			for _, event := range message.Events {
				buses[event.Key] = true
			}
		}
	}
	aFleet := func(ackproto.ServerMessage) bool { return len(buses) > 250 }

	readUntil(aFleet)
	wantDemoStatus(t, http.StatusBadRequest, http.MethodPut, url+"/demo/api/upstream", "broken")
	wantDemoStatus(t, http.StatusOK, http.MethodPut, url+"/demo/api/upstream", `{"broken":true}`)
	readUntil(func(m ackproto.ServerMessage) bool { return m.State == "silent" })
	clear(buses)
	wantDemoStatus(t, http.StatusOK, http.MethodPut, url+"/demo/api/upstream", `{"broken":false}`)
	readUntil(func(m ackproto.ServerMessage) bool { return m.State == "live" })
	readUntil(aFleet)
}

func TestOnlyTheDemoHasDemoRoutes(t *testing.T) {
	demo, plain := runDemo(t), harness.Start(t, "").URL
	for _, path := range []string{"slow-reader", "guide.js", "api/upstream", "api/tiles/0/0/0"} {
		wantDemoStatus(t, http.StatusOK, http.MethodGet, demo+"/demo/"+path, "")
		wantDemoStatus(t, http.StatusNotFound, http.MethodGet, plain+"/demo/"+path, "")
	}
}

func TestADemoThatCannotListenSaysSoAndLeavesNothingRunning(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	err = run(t.Context(), []string{"demo", "--listen", taken.Addr().String()}, &stdio{err: io.Discard})
	if err == nil || !strings.Contains(err.Error(), "--listen") {
		t.Errorf("got %v, want advice to use --listen", err)
	}
}

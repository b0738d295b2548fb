//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
)

const asGatewayVariable = "TEST_BINARY_IS_THE_GATEWAY"

func init() {
	if os.Getenv(asGatewayVariable) != "" {
		main()
		os.Exit(0)
	}
}

// A gatewayProcess is "gateway serve" with signals and descriptors of its own.
type gatewayProcess struct {
	*exec.Cmd
	t   *testing.T
	ctx context.Context
	log *bufio.Scanner
	url string
}

func startGatewayProcess(t *testing.T, descriptors int, environment ...string) *gatewayProcess {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	script := fmt.Sprintf(`ulimit -n %d && exec "$0" serve --listen 127.0.0.1:0 --log-format json`, descriptors)
	p := &gatewayProcess{Cmd: exec.CommandContext(ctx, "sh", "-c", script, os.Args[0]), t: t, ctx: ctx}
	p.Env = append(environment, asGatewayVariable+"=1")
	log, err := p.StderrPipe()
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = p.Wait()
	})
	p.log = bufio.NewScanner(log)
	var listening struct{ URL string }
	if err := json.Unmarshal(p.awaitLog("listening"), &listening); err != nil {
		t.Fatal(err)
	}
	p.url = listening.URL
	return p
}

func (p *gatewayProcess) awaitLog(part string) []byte {
	p.t.Helper()
	for p.log.Scan() {
		if strings.Contains(p.log.Text(), part) {
			return p.log.Bytes()
		}
	}
	p.t.Fatalf("the log ended without %q", part)
	return nil
}

// connect opens a socket on the topic "a", and returns it with its first message or its end.
func (p *gatewayProcess) connect(credential string) (*websocket.Conn, string) {
	p.t.Helper()
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + credential}}}
	ws, _, err := websocket.Dial(p.ctx, p.url+"/v1/ws?topic=a", options) //nolint:bodyclose // the library does
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = ws.CloseNow() })
	_, message, err := ws.Read(p.ctx)
	return ws, fmt.Sprint(string(message), err)
}

func (p *gatewayProcess) wantFirst(credential, part string) *websocket.Conn {
	p.t.Helper()
	ws, first := p.connect(credential)
	if !strings.Contains(first, part) {
		p.t.Fatalf("got %s, want %s", first, part)
	}
	return ws
}

func TestSIGTERMClosesSocketsAndExitsCleanly(t *testing.T) {
	t.Setenv(jwtSecretVariable, tokenSecret)
	p := startGatewayProcess(t, 256, jwtSecretVariable+"="+tokenSecret)
	p.wantFirst("a guess", "4401")
	ws := p.wantFirst(strings.TrimSpace(printedBy(t, "token", "--sub=ada", "--subscribe=a")), "subscribed")

	err := p.Process.Signal(syscall.SIGTERM)
	for err == nil {
		_, _, err = ws.Read(p.ctx)
	}
	if websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the socket ended with %v", err)
	}
	if err := p.Wait(); err != nil {
		t.Errorf("the process ended with %v", err)
	}
}

func TestSIGHUPReloadsOrSaysWhyNot(t *testing.T) {
	file := filepath.Join(t.TempDir(), "gateway.yaml")
	write := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("topics: [{match: b, policy: latest}]")
	p := startGatewayProcess(t, 256, "GATEWAY_CONFIG="+file)
	reload := func(text, logged, metric string) {
		t.Helper()
		write(text)
		if err := p.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		p.awaitLog(logged)
		reply, err := http.Get(p.url + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		if text, err := io.ReadAll(reply.Body); err != nil || !strings.Contains(string(text), metric) {
			t.Errorf("the metrics lack %s (%v)", metric, err)
		}
	}
	reload("topics: [{match: a}]", "line 1: policy is missing", "gateway_last_reload_failed 1")
	reload("", "has no settings", `gateway_reloads_total{outcome="refused"} 2`)
	reload("tls: {cert: a, key: b}", "without a restart", "gateway_last_reload_failed 1")
	p.wantFirst("", "unknown_topic")
	reload("topics: [{match: a, policy: latest}]", "reloaded", "gateway_last_reload_failed 0")
	p.wantFirst("", "subscribed")
}

func TestRunningOutOfDescriptorsIsReportedAndSurvived(t *testing.T) {
	p := startGatewayProcess(t, 64)
	before := p.wantFirst("", "subscribed")
	var idle []net.Conn
	for range 80 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(p.url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		idle = append(idle, conn)
	}
	p.awaitLog("out of file descriptors")

	err := before.Write(p.ctx, websocket.MessageText, []byte(`{"op":"publish","topic":"a","events":[{"data":"still here"}]}`))
	for message := []byte{}; err == nil && !strings.Contains(string(message), "still here"); {
		_, message, err = before.Read(p.ctx)
	}
	if err != nil {
		t.Errorf("the socket from before: %v", err)
	}
	for _, conn := range idle {
		conn.Close()
	}
	p.wantFirst("", "subscribed")
}

func TestSocketsLeaveSomeDescriptorsFree(t *testing.T) {
	p := startGatewayProcess(t, 64)
	for range 32 {
		p.wantFirst("", "subscribed")
	}
	p.wantFirst("", "4429")
}

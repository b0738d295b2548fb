package httpapi_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

const (
	patience = 30 * time.Second
	anEvent  = `{"data":1}`
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type reply struct {
	status int
	header http.Header
	body   string
}

// call makes a request, such as "GET /healthz", with headers as names and values in turn.
func call(t *testing.T, g *harness.Gateway, route, body string, headers ...string) reply {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, g.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Host = request.Header.Get("Host")
	return dial(t, g).send(request)
}

func bearer(credential string) []string {
	if credential == "" {
		return nil
	}
	return []string{"Authorization", "Bearer " + credential}
}

var handshake = []string{
	"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==",
}

// want checks the status, and that the body holds each of parts.
func (r reply) want(t *testing.T, status int, parts ...string) reply {
	t.Helper()
	if r.status != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(r.body, part) }) {
		t.Errorf("got %d %.300s\nwant %d with %q", r.status, r.body, status, parts)
	}
	return r
}

func (r reply) wantRefusal(t *testing.T, code ackproto.Code, advice string) reply {
	t.Helper()
	return r.want(t, code.Status(), fmt.Sprintf(`{"error":{"code":%q,`, code), advice)
}

func (r reply) wantHeader(t *testing.T, name, want string) reply {
	t.Helper()
	if got := r.header.Get(name); got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
	return r
}

func decode[T any](t *testing.T, r reply) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.want(t, http.StatusOK).body), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// A connection lets a test send as little of a request as it likes.
type connection struct {
	*net.TCPConn
	t      *testing.T
	reader *bufio.Reader
}

func dial(t *testing.T, g *harness.Gateway) *connection {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return &connection{conn.(*net.TCPConn), t, bufio.NewReader(conn)}
}

func (c *connection) send(request *http.Request) reply {
	c.t.Helper()
	_ = request.Write(c) // a refusal may come before the body has gone
	return c.replyTo(request)
}

func (c *connection) write(text string) *connection {
	_, _ = io.WriteString(c, text) // as in send
	return c
}

// begin starts a publish that announces length bytes, and sends only part of them.
func (c *connection) begin(topic string, length int, part string) *connection {
	return c.write(fmt.Sprintf("POST /v1/topics/%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", topic, length, part))
}

func (c *connection) reply() reply {
	c.t.Helper()
	return c.replyTo(nil)
}

func (c *connection) replyTo(request *http.Request) reply {
	c.t.Helper()
	response, err := http.ReadResponse(c.reader, request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		_ = c.Close()
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

// eventOf returns an event whose text has exactly size bytes.
func eventOf(size int) string {
	return `{"data":"` + strings.Repeat("x", size-len(`{"data":""}`)) + `"}`
}

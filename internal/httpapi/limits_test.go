package httpapi_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func chunked(body string) string {
	return fmt.Sprintf("POST /v1/topics/a HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body)
}

func TestBodiesAroundEachBufferSize(t *testing.T) {
	const limit = 2 << 20
	g := harness.Start(t, fmt.Sprintf("limits: {message_bytes: %d, event_bytes: %[1]d}", limit))
	c := dial(t, g)
	for _, size := range []int{4095, 4096, 4097, 8192, 1 << 20, limit - 1, limit, 20} {
		c.begin("a", size, eventOf(size)).reply().want(t, http.StatusOK)
		c.write(chunked(eventOf(size))).reply().want(t, http.StatusOK)
	}
	dial(t, g).write(chunked(eventOf(limit+1))).reply().wantRefusal(t, ackproto.TooBig, "limits.message_bytes")
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	dial(t, harness.Start(t, "limits: {message_bytes: 100}")).begin("a", 101, "").reply().wantRefusal(t, ackproto.TooBig, "limits.message_bytes")
	dial(t, startGuarded(t, "")).begin("chat.7", 100, "").reply().wantRefusal(t, ackproto.Unauthorized, "")
}

func TestARefusalReachesACallerThatSendsItAllFirst(t *testing.T) {
	const size = 32 << 20
	for code, g := range map[ackproto.Code]*harness.Gateway{ackproto.TooBig: harness.Start(t, ""), ackproto.Unauthorized: startGuarded(t, "")} {
		c := dial(t, g).begin("chat.7", size, "")
		if _, err := c.Write(make([]byte, size)); err != nil {
			t.Fatalf("%s: %v", code, err)
		}
		c.reply().wantRefusal(t, code, "")
	}
}

func TestAnUnfinishedBodyPublishesNothing(t *testing.T) {
	g := harness.Start(t, "limits: {transfer_timeout: 500ms}")
	cut := dial(t, g).begin("a", 100, anEvent)
	if err := cut.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	cut.reply().wantRefusal(t, ackproto.BadRequest, "did not arrive whole")
	dial(t, g).begin("a", 100, anEvent).reply().wantRefusal(t, ackproto.BadRequest, "limits.transfer_timeout")
	if topic := g.Topic("a"); topic.Seq != 0 {
		t.Errorf("%d events were published", topic.Seq)
	}
}

func TestAnUnfinishedHandshakeIsClosed(t *testing.T) {
	g := harness.Start(t, "limits: {handshake_timeout: 50ms}")
	for _, sent := range []string{"", "GET /v1/ws HTTP/1.1\r\nHost: localhost\r\n"} {
		if _, err := io.ReadAll(dial(t, g).write(sent)); err != nil {
			t.Errorf("after %q: %v", sent, err)
		}
	}
}

func TestHugeHeadersAreRefused(t *testing.T) {
	call(t, harness.Start(t, ""), "GET /healthz", "", "Cookie", strings.Repeat("x", 70<<10)).want(t, http.StatusRequestHeaderFieldsTooLarge)
}

func TestTransferTimeoutSparesSocketsAndHeldPublishers(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, `
topics: [{match: a, policy: wait, window: 1, queue: 1, wait_timeout: 2s}]
limits: {transfer_timeout: 1s, held_publishers: 1}`)
	reader := g.Subscribe("a")
	g.Publish("a", 1)
	g.Publish("a", 2)
	held := dial(t, g).begin("a", len(anEvent), anEvent)
	g.AwaitHeld("a", 1)
	call(t, g, "POST /v1/topics/a", anEvent).wantRefusal(t, ackproto.OverLimit, "limits.held_publishers")
	held.reply().wantRefusal(t, ackproto.WaitTimeout, "").wantHeader(t, "Retry-After", "1")
	reader.Take(2)
}

func TestStalledBodiesMakeWay(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "limits: {transfer_bytes: 100KiB, transfer_timeout: 1h}")
	large := eventOf(60 << 10)
	for range 10 {
		dial(t, g).begin("a", len(large), "") // announcing a body reserves nothing
	}
	call(t, g, "POST /v1/topics/a", eventOf(200<<10)).want(t, http.StatusOK) // nor is one refused that is alone

	stalled := dial(t, g).begin("a", len(large), large[:50<<10])
	cut := make(chan reply)
	go func() { cut <- stalled.reply() }()
	for {
		select {
		case last := <-cut:
			last.wantRefusal(t, ackproto.OverLimit, "limits.transfer_bytes").wantHeader(t, "Retry-After", "1")
			return
		default:
			call(t, g, "POST /v1/topics/a", anEvent).want(t, http.StatusOK)
			call(t, g, "POST /v1/topics/a", large)
		}
	}
}

// stallOnPage publishes more state than the kernel's buffers hold, and returns a
// caller that has been sent the start of it and reads no more.
func stallOnPage(t *testing.T, g *harness.Gateway) *connection {
	t.Helper()
	for i := range 24 {
		g.Publish("a", harness.Keyed(fmt.Sprint(i), strings.Repeat("x", 512<<10)))
	}
	c := dial(t, g)
	_ = c.SetReadBuffer(64 << 10)
	if _, err := c.write("GET /v1/topics/a HTTP/1.1\r\nHost: localhost\r\n\r\n").reader.Peek(1); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestLargePagesTakeTurns(t *testing.T) {
	g := harness.Start(t, "topics: [{match: '*', policy: latest}]\nlimits: {transfer_bytes: 1MiB}")
	stalled := stallOnPage(t, g)
	next := dial(t, g).write("GET /v1/topics/a HTTP/1.1\r\nHost: localhost\r\n\r\n")
	call(t, g, "GET /v1/topics/small", "").want(t, http.StatusOK)
	_ = stalled.Close()
	next.reply().want(t, http.StatusOK, `"key":"23"`)
}

func TestACallerThatDoesNotReadMakesWay(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "topics: [{match: '*', policy: latest}]\nlimits: {transfer_bytes: 1MiB, transfer_timeout: 1h}")
	g.Publish("b", strings.Repeat("x", 100<<10))
	stallOnPage(t, g)
	call(t, g, "GET /v1/topics/b", "").want(t, http.StatusOK)
}

func TestHTTPConnectionsAreLimitedApartFromSockets(t *testing.T) {
	g := harness.Start(t, "limits: {http_connections: 2}")
	for range 4 {
		g.Connect().Barrier()
	}
	const probe = "GET /v1/stats HTTP/1.1\r\nHost: localhost\r\n\r\n"
	first := dial(t, g)
	first.write(probe).reply().want(t, http.StatusOK)
	dial(t, g).write(probe).reply().want(t, http.StatusOK)
	dial(t, g).write(probe).reply().wantRefusal(t, ackproto.OverLimit, "limits.http_connections")
	call(t, g, "GET /healthz", "").want(t, http.StatusOK)
	call(t, g, "GET /readyz", "").want(t, http.StatusOK)
	first.write(probe).reply().want(t, http.StatusOK)
	_ = first.Close()
	g.Await("room for a connection", func() bool { return dial(t, g).write(probe).reply().status == http.StatusOK })
}

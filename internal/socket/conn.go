package socket

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
)

// closeTimeout bounds the close handshake, which a peer can stall without end.
const closeTimeout = 5 * time.Second

// A conn is one socket. Anyone may stop it; the first cause stands.
type conn struct {
	// A send touches only these, which share a cache line.
	sentAt atomic.Int64 // when it was last sent a message
	wire   wire

	server   *Server
	number   uint64
	openedAt time.Duration
	ws       *websocket.Conn
	session  *hub.Session

	ending atomic.Pointer[ending]
	busy   sync.WaitGroup // the reader, and a blocked write
	liveness
	publishing

	// Owned by the reader.
	rate      rateWindow
	deferred  *deferredTopics
	consumers []string // topics that it reads as a named consumer

	mu    sync.Mutex
	grant *auth.Grant // nil until it has authenticated; only the reader sets it
	timer *time.Timer
}

// An ending is why a socket ends.
type ending struct {
	cause  ackproto.Cause
	detail string
	// fault, where set, is the close code that RFC 6455 gives for a breach of
	// the framing. Nothing more is read after one.
	fault websocket.StatusCode
}

// deferredTopics were named in the URL, and wait for the socket to authenticate.
type deferredTopics struct {
	names  []string
	noAcks bool
}

// open applies what the handshake asks for, and starts reading.
func (c *conn) open(r *http.Request) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		c.authenticate(strings.TrimSpace(token))
	}
	if query := r.URL.Query(); query.Has("topic") {
		c.deferred = &deferredTopics{query["topic"], query.Get("ack") == "false"}
		c.subscribeDeferred()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.stopped() {
		c.timer = time.AfterFunc(c.nextDeadlineLocked()-sinceStart(), c.tick)
		c.busy.Add(1)
		go c.read()
	}
}

func (c *conn) id() string { return c.server.idPrefix + strconv.FormatUint(c.number, 10) }

func (c *conn) subject() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.grant == nil {
		return ""
	}
	return c.grant.Subject()
}

func (c *conn) stopped() bool { return c.ending.Load() != nil }

// Stop implements hub.Conn.
func (c *conn) Stop(cause ackproto.Cause, detail string) {
	c.stop(ending{cause: cause, detail: detail})
}

func (c *conn) shutDown() { c.stop(ending{cause: ackproto.CauseShutdown}) }

// stop never blocks, and reports whether its cause is the one that stands.
func (c *conn) stop(end ending) bool {
	if !c.ending.CompareAndSwap(nil, &end) {
		return false
	}
	c.server.open.Add(-1)
	if c.server.Observer != nil {
		c.server.Observer.Disconnected(end.cause)
	}
	go c.close(end)
	return true
}

func (c *conn) close(end ending) {
	c.mu.Lock()
	if c.timer != nil {
		c.timer.Stop()
	}
	c.mu.Unlock()
	c.session.Close()
	c.wakeReader()
	c.server.Logger.LogAttrs(context.Background(), slog.LevelInfo, "disconnected",
		slog.String("id", c.id()), slog.String("cause", string(end.cause)), slog.String("detail", end.detail),
		slog.String("remote", c.wire.RemoteAddr().String()), slog.String("subject", c.subject()),
		slog.Duration("open", (sinceStart()-c.openedAt).Round(time.Millisecond)))

	deadline := time.AfterFunc(closeTimeout, c.wire.drop)
	defer deadline.Stop()
	if end.fault != 0 || end.cause == ackproto.CausePingTimeout || end.cause == ackproto.CauseWriteTimeout {
		c.wire.stopReading() // no answer is coming
	}
	// An error here means that the peer has gone, which changes nothing now.
	if code := cmp.Or(end.fault, websocket.StatusCode(end.cause.CloseCode())); code != 0 {
		_ = c.ws.Close(code, end.cause.CloseReason(end.detail))
	} else {
		_ = c.ws.CloseNow()
	}
	c.busy.Wait()
	c.server.unregister(c)
}

// Send implements hub.Conn.
func (c *conn) Send(messages []hub.Message) bool {
	c.sentAt.Store(int64(sinceStart()))
	return c.wire.send(messages)
}

func (c *conn) status() ConnectionStatus {
	status := ConnectionStatus{
		ID:          c.id(),
		Remote:      c.wire.RemoteAddr().String(),
		Subject:     c.subject(),
		ConnectedAt: started.Add(c.openedAt).UnixMilli(),
	}
	status.Subscriptions, status.QueueBytes = c.session.Status()
	for _, subscription := range status.Subscriptions {
		status.LagMS = max(status.LagMS, subscription.LagMS)
	}
	return status
}

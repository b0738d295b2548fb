// Package socket serves the WebSocket protocol: it turns a client's messages
// into calls on the hub, and the hub's messages into frames.
//
// A socket has one goroutine, which reads. The hub's sweepers do the writing,
// and a second goroutine exists only while a write would block.
package socket

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"net/http"
	"slices"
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

// Options configure a Server.
type Options struct {
	Hub      *hub.Hub
	Access   *auth.Authority // nil allows everything
	Limits   Limits
	Observer Observer // may be nil
	Logger   *slog.Logger
}

// An Observer counts sockets. Each Connected is followed by one Disconnected,
// before the client can see the close. It must not block.
type Observer interface {
	Connected()
	Disconnected(ackproto.Cause)
}

// Limits bound sockets. A zero field takes the default named beside it.
type Limits struct {
	Connections  int // 100,000
	MessageBytes int // 16 MiB
	// MessageRate bounds one socket's messages in a second: 10,000. Accepted
	// publishes and acks that free something are paced instead, and do not count.
	MessageRate  int
	AuthTimeout  time.Duration // to authenticate or subscribe to a public topic: 10 s
	WriteTimeout time.Duration // without any progress: 30 s
	PingInterval time.Duration // of silence before a ping, or a heartbeat: 25 s
	PingTimeout  time.Duration // 30 s
}

// WithDefaults returns l with every default filled in.
func (l Limits) WithDefaults() Limits {
	l.Connections = cmp.Or(l.Connections, 100_000)
	l.MessageBytes = cmp.Or(l.MessageBytes, 16<<20)
	l.MessageRate = cmp.Or(l.MessageRate, 10_000)
	l.AuthTimeout = cmp.Or(l.AuthTimeout, 10*time.Second)
	l.WriteTimeout = cmp.Or(l.WriteTimeout, 30*time.Second)
	l.PingInterval = cmp.Or(l.PingInterval, 25*time.Second)
	l.PingTimeout = cmp.Or(l.PingTimeout, 30*time.Second)
	return l
}

// A Server holds the open sockets. All its methods may overlap.
type Server struct {
	Options
	idPrefix string       // keeps an id from naming another socket after a restart
	incoming atomic.Int64 // bytes of large messages that are being read
	open     atomic.Int64 // conns that are not closing

	mu       sync.Mutex
	conns    map[uint64]*conn
	lastID   uint64
	draining bool
	emptied  chan struct{} // non-nil while Drain waits
}

// New returns a server without sockets.
func New(options Options) *Server {
	options.Limits = options.Limits.WithDefaults()
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	return &Server{
		Options:  options,
		idPrefix: strings.ToLower(rand.Text()[:4]) + "-",
		conns:    make(map[uint64]*conn),
	}
}

var started = time.Now()

// sinceStart is the monotonic clock of all deadlines.
func sinceStart() time.Duration { return time.Since(started) }

// ServeHTTP upgrades the request and returns, which frees the HTTP server's
// buffers and stack. The caller has checked Origin and Host.
//
// A browser cannot see why a handshake failed, so a socket that is refused is
// accepted and then closed with its cause.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &conn{server: s, openedAt: sinceStart()}
	ws, err := websocket.Accept(hijacker{w, c}, r, &websocket.AcceptOptions{
		InsecureSkipVerify: true,
		OnPingReceived:     c.pinged,
		OnPongReceived:     c.ponged,
	})
	if err != nil {
		return // Accept has answered
	}
	ws.SetReadLimit(-1) // readMessage has its own, and gives the cause
	c.ws, c.session = ws, s.Hub.NewSession(c)
	if s.Observer != nil {
		s.Observer.Connected()
	}
	if cause, detail := s.register(c); cause != "" {
		c.Stop(cause, detail)
		return
	}
	c.open(r)
}

func (s *Server) register(c *conn) (refusal ackproto.Cause, detail string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	c.number = s.lastID
	s.conns[c.number] = c
	switch open := s.open.Add(1); {
	case s.draining:
		return ackproto.CauseShutdown, ""
	case open > int64(s.Limits.Connections):
		return ackproto.CauseOverLimit, "the gateway has all the connections it may (limits.connections)"
	default:
		return "", ""
	}
}

func (s *Server) unregister(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.number)
	if len(s.conns) == 0 && s.emptied != nil {
		close(s.emptied)
		s.emptied = nil
	}
}

func (s *Server) all() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.conns))
}

// Kick closes a socket with the cause kicked, and reports whether it was open.
func (s *Server) Kick(id string) bool {
	digits, ours := strings.CutPrefix(id, s.idPrefix)
	number, _ := strconv.ParseUint(digits, 10, 64)
	s.mu.Lock()
	c := s.conns[number]
	s.mu.Unlock()
	return ours && c != nil && c.stop(ending{cause: ackproto.CauseKicked})
}

// ConnectionStatus describes a socket to an operator.
type ConnectionStatus struct {
	ID            string                   `json:"id"`
	Remote        string                   `json:"remote"`
	Subject       string                   `json:"subject"`
	ConnectedAt   int64                    `json:"connected_at"`
	QueueBytes    int64                    `json:"queue_bytes"`
	LagMS         int64                    `json:"lag_ms"`
	Subscriptions []hub.SubscriptionStatus `json:"subscriptions"`
}

// Connections returns how many sockets are open, and up to limit of them: the
// slowest first, and otherwise the oldest.
func (s *Server) Connections(limit int) (total int, slowest []ConnectionStatus) {
	conns := slices.DeleteFunc(s.all(), (*conn).stopped)
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.number, b.number) })
	slowest = make([]ConnectionStatus, len(conns))
	for i, c := range conns {
		slowest[i] = c.status()
	}
	slices.SortStableFunc(slowest, func(a, b ConnectionStatus) int { return cmp.Compare(b.LagMS, a.LagMS) })
	return len(conns), slowest[:min(limit, len(conns))]
}

// flushGrace is how long past the drain period a slow reader may take.
const flushGrace = 2 * time.Second

// Drain closes every socket with the cause shutdown, each once it has been sent
// what is queued for it, and spread over period so that clients do not all
// return at once. When ctx ends, the rest are dropped. It returns when all have
// ended.
func (s *Server) Drain(ctx context.Context, period time.Duration) {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()

	conns := slices.DeleteFunc(s.all(), (*conn).stopped)
	start := time.Now()
	for i, c := range conns {
		if !c.stopped() {
			s.awaitEmpty(ctx, time.Until(start.Add(period*time.Duration(i)/time.Duration(len(conns)))))
			c.session.WhenFlushed(c.shutDown)
		}
	}
	s.awaitEmpty(ctx, time.Until(start.Add(period+flushGrace)))
	for _, c := range s.all() {
		c.shutDown()
	}
	s.awaitEmpty(ctx, closeTimeout)
	for _, c := range s.all() {
		c.wire.drop()
	}
	s.awaitEmpty(context.Background(), time.Minute)
}

func (s *Server) awaitEmpty(ctx context.Context, atMost time.Duration) {
	s.mu.Lock()
	if len(s.conns) > 0 && s.emptied == nil {
		s.emptied = make(chan struct{})
	}
	emptied := s.emptied
	s.mu.Unlock()
	if emptied != nil {
		select {
		case <-emptied:
		case <-time.After(atMost):
		case <-ctx.Done():
		}
	}
}

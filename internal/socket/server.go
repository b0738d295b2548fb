// Package socket carries sessions over WebSockets: the handshake, frames and
// liveness.
//
// The hub's sweepers do the writing. A socket has a goroutine only while it has
// something to read, or a write would block.
package socket

import (
	"bufio"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/recode"
	"github.com/spillway-gateway/spillway/internal/session"
)

// A Server opens sockets. Its registry holds them.
type Server struct {
	sessions   *session.Registry
	deflater   *recode.Deflater
	unfinished unfinished
}

// New returns a server whose sockets join the registry.
func New(sessions *session.Registry, deflater *recode.Deflater) *Server {
	return &Server{sessions: sessions, deflater: deflater, unfinished: unfinished{budget: maxUnfinished * sessions.Limits.MessageBytes}}
}

// Upgrade makes a socket of the request and returns, which frees the HTTP
// server's buffers and stack. The caller has checked Origin and Host. After an
// error, it has also yet to answer.
//
// A browser cannot see why a handshake failed, so a socket that is refused is
// accepted and then closed with its cause.
func (s *Server) Upgrade(w http.ResponseWriter, r *http.Request) error {
	client, err := session.ClientOf(r)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	c := &conn{server: s, splitAbove: ackproto.MaxEventsMessage, takesParts: query.Get("parts") == "true"}
	if s.sessions.TimedOut(client) {
		c.splitAbove = slowPart
	}
	c.windowBits = negotiate(r, w.Header())
	h := &hijacker{ResponseWriter: w}
	ws, err := websocket.Accept(h, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return nil //nolint:nilerr // Accept has answered
	}
	_ = ws.CloseNow() // it has no connection to fail on
	c.link.Init(c, s.sessions.Limits.WriteTimeout)
	c.link.Attach(h.conn, nil)
	c.Heard()
	c.reading.Add(1)
	c.session = s.sessions.New(c, client)
	c.deflating.SweepTime = c.session.Hub.SweepTime
	c.session.Open()
	c.session.Authenticate(r)
	if query.Has("topic") {
		c.session.SubscribeWhenAllowed(query["topic"], query.Get("ack") == "false")
	}
	c.link.StartReading(h.early)
	return nil
}

// A hijacker lets the library answer a handshake, and keeps the connection from it.
type hijacker struct {
	http.ResponseWriter
	conn  net.Conn
	early []byte // the client's first messages may come with the handshake
}

func (h *hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.conn = conn
	h.early, _ = buffers.Peek(buffers.Reader.Buffered())
	return new(source).Hijack()
}

package socket

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A libraryReader is the WebSocket library, reading for one socket at a time.
// Between messages it knows nothing of a socket, and it is larger than all else
// that one keeps, so sockets borrow it.
type libraryReader struct {
	ws *websocket.Conn
	*source
}

var libraryReaders = sync.Pool{New: func() any {
	// The library makes a Conn only of a handshake, so it is given one that cannot fail.
	handshake := &http.Request{Method: http.MethodGet, ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"},
		"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
	}}
	s := new(source)
	ws, _ := websocket.Accept(s, handshake, &websocket.AcceptOptions{
		OnPingReceived: func(_ context.Context, payload []byte) (answer bool) {
			s.timed = true
			s.conn.pinged(payload)
			return false
		},
		OnPongReceived: func(_ context.Context, payload []byte) {
			s.timed = true
			s.conn.ponged(payload)
		},
	})
	ws.SetReadLimit(-1) // the session has its own, and gives the cause
	return &libraryReader{ws, s}
}}

func (c *conn) readWithLibrary(use func([]byte)) error {
	r := libraryReaders.Get().(*libraryReader)
	r.conn = c
	kind, message, err := r.ws.Reader(context.Background())
	if err == nil && kind != websocket.MessageText {
		c.stopForClient(ackproto.CauseProtocolError, "messages must be text, not binary")
	}
	if err == nil {
		err = c.collect(message, use)
	}
	if err == nil && c.session.Stopped() {
		_, err = io.Copy(io.Discard, message)
	}
	if err == nil {
		ahead, _ := r.readAhead.Discard(r.readAhead.Buffered())
		c.link.Consume(-ahead)
	}
	if r.conn = nil; err != nil || c.ended || r.timed { // no other socket may get it
		_ = r.ws.CloseNow() // this fails only if it has closed itself
	} else {
		libraryReaders.Put(r)
	}
	return err
}

// A source is a socket as the library sees it, and what it is accepted from.
// Nothing can be written to it: the socket writes every frame itself, so that
// none can land inside another.
type source struct {
	net.Conn  // nil; the library calls only the methods below
	conn      *conn
	readAhead *bufio.Reader
	timed     bool // it has read a ping or pong, under a timer that may yet close it
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.conn.link.Read(p)
	s.conn.ended = err != nil
	return n, err
}

func (s *source) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	s.readAhead = bufio.NewReaderSize(s, 16)
	return s, bufio.NewReadWriter(s.readAhead, bufio.NewWriterSize(s, 1)), nil
}

func (*source) Header() http.Header         { return http.Header{} }
func (*source) WriteHeader(int)             {}
func (*source) Write(p []byte) (int, error) { return len(p), nil }
func (*source) Close() error                { return nil }

package load

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spillway-gateway/spillway/loadtest/internal/protocol"
	"github.com/spillway-gateway/spillway/loadtest/internal/target"
	"github.com/spillway-gateway/spillway/loadtest/internal/ws"
)

// A sender carries one publisher's requests. It may hold them until flush.
type sender interface {
	add(protocol.Batch) error
	flush() error
	empty() bool
}

// A socketSender publishes on a WebSocket, without waiting for the answers.
type socketSender struct {
	protocol protocol.Protocol
	conn     *ws.Conn
	message  []byte
	held     ws.Frames
}

func (s *session) newSocketSender(ctx context.Context, token string) (sender, error) {
	// A reader without topics answers pings, and fails the run at a refusal.
	answers := &reader{session: s, token: token, tally: s.tallies[0]}
	if err := answers.connect(ctx); err != nil {
		return nil, err
	}
	s.spawn("a publisher", func() error { return answers.listenUntil(time.Time{}) })
	return &socketSender{protocol: s.server.Protocol, conn: answers.conn}, nil
}

func (s *socketSender) add(batch protocol.Batch) error {
	const mostHeld = 64 << 10
	s.message = s.protocol.AppendPublish(s.message[:0], batch)
	s.held.Text(s.message)
	if s.held.Len() >= mostHeld {
		return s.flush()
	}
	return nil
}

func (s *socketSender) flush() error { return s.conn.Send(&s.held) }
func (s *socketSender) empty() bool  { return s.held.Len() == 0 }

// A postSender publishes over HTTP/1.1, one request at a time. It writes its own
// requests, since http.Client costs as much for each as a server does.
type postSender struct {
	poster        protocol.Poster
	conn          io.Writer
	responses     *bufio.Reader
	root, headers string
	body, request []byte
}

func newPostSender(ctx context.Context, server *target.Server, token string) (sender, error) {
	poster, ok := server.Protocol.(protocol.Poster)
	if !ok {
		return nil, fmt.Errorf("%s cannot be published to over HTTP", server.Name)
	}
	conn, err := ws.DialStream(ctx, server.URL, server.TLS)
	if err != nil {
		return nil, err
	}
	headers := "Host: " + server.URL.Host + "\r\nContent-Type: application/json\r\n"
	if token != "" {
		headers += "Authorization: Bearer " + token + "\r\n"
	}
	return &postSender{poster: poster, conn: conn, responses: bufio.NewReader(conn), root: server.URL.EscapedPath(), headers: headers}, nil
}

func (s *postSender) add(batch protocol.Batch) error {
	var path string
	s.body, path = s.poster.AppendPost(s.body[:0], batch)
	s.request = fmt.Appendf(s.request[:0], "POST %s%s HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n", s.root, path, s.headers, len(s.body))
	s.request = append(s.request, s.body...)
	if _, err := s.conn.Write(s.request); err != nil {
		return err
	}
	response, err := http.ReadResponse(s.responses, nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return ws.Refusal(response)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func (*postSender) flush() error { return nil }
func (*postSender) empty() bool  { return true }

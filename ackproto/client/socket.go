package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/ackproto"
)

// closeTimeout bounds the close handshake.
const closeTimeout = 2 * time.Second

// lenient accepts all that the gateway passes on as an event's data.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A socket is one WebSocket. Its reader only sorts messages into inboxes and
// receipts, so no handler can keep it from answering pings.
type socket struct {
	ws   *websocket.Conn
	wire *wire
	life context.Context // its cause is why the socket ended
	end  context.CancelCauseFunc
	busy sync.WaitGroup

	authenticated chan int64 // each accepted token's expiry
	token         string     // the last one accepted, or the first; owned by the client's link
	expiresAt     int64      // likewise

	inboxes   inboxes
	publishes publishes
}

func dialSocket(ctx context.Context, url string, transport http.RoundTripper) (*socket, error) {
	wiring := &wiring{RoundTripper: transport}
	ws, response, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: &http.Client{ //nolint:bodyclose // the library closes it
		Transport: wiring,
		// A redirect would take the token to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		if wiring.wire != nil {
			wiring.wire.drop()
		}
		return nil, fmt.Errorf("connect to %s: %w", url, handshakeFailure(response, err))
	}
	ws.SetReadLimit(-1) // the gateway bounds its events
	s := &socket{ws: ws, wire: wiring.wire, authenticated: make(chan int64, 1)}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.busy.Go(s.wire.flush)
	s.busy.Go(func() {
		s.end(s.read())
		s.inboxes.endAll(s.err())
		s.publishes.failAll(s.err())
	})
	return s, nil
}

// handshakeFailure strips the library's wrapping, and adds the gateway's reason.
func handshakeFailure(response *http.Response, err error) error {
	if response == nil || response.StatusCode == http.StatusSwitchingProtocols {
		return transportFailure(err)
	}
	var reply struct {
		Error *ackproto.Error `json:"error"`
	}
	if body, _ := io.ReadAll(response.Body); json.Unmarshal(body, &reply) == nil && reply.Error != nil {
		return reply.Error
	}
	return fmt.Errorf("the answer was %s, not a WebSocket", response.Status)
}

func (s *socket) err() error { return context.Cause(s.life) }

// write never blocks. It fails only on a socket that has ended, which the reader reports.
func (s *socket) write(text []byte) {
	_ = s.ws.Write(context.Background(), websocket.MessageText, text)
}

func (s *socket) send(message ackproto.ClientMessage) {
	text, _ := json.Marshal(&message, lenient) // strings and numbers always encode
	s.write(text)
}

// close says goodbye if the socket is still open, and waits for its goroutines.
func (s *socket) close() {
	s.end(ErrClosed)
	deadline := time.AfterFunc(closeTimeout, s.wire.drop)
	defer deadline.Stop()
	_ = s.ws.Close(websocket.StatusNormalClosure, "") // the peer may have gone
	s.busy.Wait()
}

func (s *socket) read() error {
	var text bytes.Buffer
	for {
		if text.Reset(); text.Cap() > maxSpare {
			text = bytes.Buffer{}
		}
		_, reader, err := s.ws.Reader(context.Background())
		if err == nil {
			_, err = text.ReadFrom(reader)
		}
		if err != nil {
			return closeError(err)
		}
		var message ackproto.ServerMessage
		if err := json.Unmarshal(text.Bytes(), &message, lenient); err != nil {
			if hasUnknownOp(text.Bytes()) {
				continue
			}
			// The library reports a connection that ends in mid-message as the message's end.
			return &CloseError{ackproto.CauseRemoteEOF, "a message was cut short or malformed"}
		}
		if route := routes[message.Op]; route != nil {
			route(s, &message)
		}
	}
}

// hasUnknownOp finds the messages of a newer gateway, whose members may have other types.
func hasUnknownOp(text []byte) bool {
	var message struct {
		Op ackproto.Op `json:"op"`
	}
	return json.Unmarshal(text, &message, lenient) == nil && routes[message.Op] == nil
}

// routes holds every op that the client acts on.
var routes = map[ackproto.Op]func(*socket, *ackproto.ServerMessage){
	ackproto.OpAuthenticated: (*socket).accepted,
	ackproto.OpPublished:     (*socket).answered,
	ackproto.OpError:         (*socket).answered,
	ackproto.OpSubscribed:    (*socket).deliver,
	ackproto.OpEvents:        (*socket).deliver,
	ackproto.OpAckRequest:    (*socket).deliver,
	ackproto.OpSynced:        (*socket).deliver,
	ackproto.OpGap:           (*socket).deliver,
	ackproto.OpNotice:        (*socket).deliver,
	ackproto.OpUnsubscribed:  (*socket).deliver,
}

func (s *socket) deliver(m *ackproto.ServerMessage) { s.inboxes.deliver(m) }

// answered takes a receipt or a refusal. A refusal without an id answers a subscribe.
func (s *socket) answered(m *ackproto.ServerMessage) {
	if len(m.ID) > 0 {
		s.publishes.answer(m)
	} else {
		s.deliver(m)
	}
}

func refusal(m *ackproto.ServerMessage) error {
	return &ackproto.Error{Code: m.Code, Message: m.Message}
}

package client_test

import (
	"context"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/ackproto/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A script plays the gateway over connections in memory, so that tests of timing
// and of rare orderings run in fake time. It is its own net.Listener.
type script struct {
	t        *testing.T
	incoming chan net.Conn
	peers    chan *peer
	closed   chan struct{}
	close    func()
}

// A peer is the gateway's end of one socket.
type peer struct {
	t         *testing.T
	ws        *websocket.Conn
	heard     chan string // closed when the socket ends
	handshake *http.Request

	mu   sync.Mutex
	deaf bool // it answers no ping
}

func scripted(t *testing.T, test func(*testing.T, *script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t, incoming: make(chan net.Conn), peers: make(chan *peer, 100), closed: make(chan struct{})}
		s.close = sync.OnceFunc(func() { close(s.closed) })
		server := &http.Server{Handler: s}
		go func() { _ = server.Serve(s) }()
		t.Cleanup(func() { _ = server.Close() })
		// Pings would otherwise keep fake time running for ever.
		stuck := time.AfterFunc(24*time.Hour, func() { panic(t.Name() + " waits for something that does not come") })
		t.Cleanup(func() { stuck.Stop() })
		test(t, s)
	})
}

func (s *script) Addr() net.Addr { return &net.TCPAddr{} }
func (s *script) Close() error   { s.close(); return nil }

func (s *script) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := &peer{t: s.t, handshake: r, heard: make(chan string, 10_000)}
	var err error
	if p.ws, err = websocket.Accept(w, r, &websocket.AcceptOptions{OnPingReceived: p.answersPing}); err != nil {
		return
	}
	defer close(p.heard)
	defer p.drop()
	p.ws.SetReadLimit(-1)
	s.peers <- p
	for {
		_, text, err := p.ws.Read(context.Background())
		if err != nil {
			return
		}
		p.heard <- string(text)
	}
}

func (s *script) dial(options client.Options) (*client.Client, error) {
	options.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case s.incoming <- far:
			return near, nil
		case <-s.closed:
			return nil, net.ErrClosed
		}
	}}
	c, err := client.Dial(s.t.Context(), "ws://scripted", options)
	if err == nil {
		s.t.Cleanup(c.Close)
	}
	return c, err
}

func (s *script) connect(options client.Options) (*client.Client, *peer) {
	s.t.Helper()
	return must(s.dial(options))(s.t), <-s.peers
}

func (p *peer) answersPing(context.Context, []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.deaf
}

func (p *peer) goDeaf() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deaf = true
}

// say returns when the client has done all it can with the messages.
func (p *peer) say(messages ...string) {
	p.t.Helper()
	for _, message := range messages {
		if err := p.ws.Write(context.Background(), websocket.MessageText, []byte(message)); err != nil {
			p.t.Fatal(err)
		}
	}
	synctest.Wait()
}

// hears waits for the client's next messages.
func (p *peer) hears(messages ...string) {
	p.t.Helper()
	for _, want := range messages {
		if got := <-p.heard; got != want {
			p.t.Fatalf("the client sent %q, want %q", got, want)
		}
	}
}

func (p *peer) hearsNothing() {
	p.t.Helper()
	if synctest.Wait(); len(p.heard) > 0 {
		p.t.Fatalf("the client sent %s, want nothing yet", <-p.heard)
	}
}

func (p *peer) drop() { _ = p.ws.CloseNow() }

func (p *peer) closeWith(code int, reason string) {
	_ = p.ws.Close(websocket.StatusCode(code), reason)
	synctest.Wait()
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// start runs a call that blocks, and returns a function that waits for its results.
func start[T any](call func() (T, error)) func() (T, error) {
	results := sync.OnceValues(call)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = results()
	}()
	return func() (T, error) {
		<-done
		return results()
	}
}

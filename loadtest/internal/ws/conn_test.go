package ws

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type collector struct{ messages []string }

func (c *collector) Message(payload []byte) error {
	c.messages = append(c.messages, string(payload))
	return nil
}

func (*collector) EndOfRead([]byte) error { return nil }

// dial connects to a server on another library, which runs script.
func dial(t *testing.T, secure bool, compression websocket.CompressionMode, script func(context.Context, *websocket.Conn) error) *Conn {
	t.Helper()
	finished := make(chan error, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peer, err := websocket.Accept(w, r, &websocket.AcceptOptions{CompressionMode: compression})
		if err == nil {
			peer.SetReadLimit(-1)
			if err = script(r.Context(), peer); err == nil {
				err = peer.Close(4001, "the end")
			}
			_ = peer.CloseNow()
		}
		finished <- err
	}))
	if secure {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL + "/")
	config := server.Client().Transport.(*http.Transport).TLSClientConfig
	if secure {
		config.ServerName = address.Hostname()
	}
	conn, err := Dial(t.Context(), address, config, true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := <-finished; err != nil {
			t.Errorf("the server: %v", err)
		}
		conn.Reset()
	})
	return conn
}

func wantUntilClose(t *testing.T, conn *Conn, want []string) {
	t.Helper()
	var got collector
	err := conn.Serve(&got)
	if closed := new(CloseError); !errors.As(err, &closed) || *closed != (CloseError{4001, "the end"}) {
		t.Errorf("ended with %v", err)
	}
	if !slices.Equal(got.messages, want) {
		t.Errorf("got %.20q, want %.20q", got.messages, want)
	}
}

func TestMessagesOfEverySizeComeBackWhole(t *testing.T) {
	var want []string
	for _, size := range []int{0, 1, 125, 126, 65535, 65536, 1 << 20, 7, 65535} {
		want = append(want, strings.Repeat("abcdefg", size/7+1)[:size])
	}
	for _, test := range []struct {
		secure      bool
		compression websocket.CompressionMode
	}{{}, {secure: true}, {compression: websocket.CompressionContextTakeover}} {
		conn := dial(t, test.secure, test.compression, func(ctx context.Context, peer *websocket.Conn) (err error) {
			received := make([][]byte, len(want))
			for i := 0; i < len(want) && err == nil; i++ {
				_, received[i], err = peer.Read(ctx)
			}
			for i := 0; i < len(want) && err == nil; i++ {
				err = peer.Write(ctx, websocket.MessageText, received[i])
			}
			return err
		})
		var out Frames
		for _, message := range want {
			out.Text([]byte(message))
		}
		if err := conn.Send(&out); err != nil {
			t.Fatal(err)
		}
		wantUntilClose(t, conn, want)
		if shrunk := conn.Received() < 1<<20; shrunk != (test.compression != websocket.CompressionDisabled) {
			t.Errorf("%+v: received %d bytes", test, conn.Received())
		}
	}
}

func TestFragmentsAreJoinedAndPingsAnswered(t *testing.T) {
	conn := dial(t, false, websocket.CompressionDisabled, func(ctx context.Context, peer *websocket.Conn) error {
		peer.CloseRead(ctx)
		w, err := peer.Writer(ctx, websocket.MessageText)
		if err != nil {
			return err
		}
		_, first := w.Write([]byte("before and "))
		ping := peer.Ping(ctx)
		_, second := w.Write([]byte("after"))
		return errors.Join(first, ping, second, w.Close())
	})
	wantUntilClose(t, conn, []string{"before and after"})
}

func TestServeCarriesOnAfterADeadline(t *testing.T) {
	conn := dial(t, false, websocket.CompressionDisabled, func(ctx context.Context, peer *websocket.Conn) error {
		return peer.Write(ctx, websocket.MessageText, bytes.Repeat([]byte("x"), 1000))
	})
	if err := conn.ReadOnce(new(collector), 1); err != nil {
		t.Fatal(err)
	}
	conn.SetReadDeadline(time.Unix(1, 0))
	if err := conn.Serve(new(collector)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	conn.SetReadDeadline(time.Time{})
	wantUntilClose(t, conn, []string{strings.Repeat("x", 1000)})
}

func TestServerSentEventsArriveWholeHoweverTheyAreCut(t *testing.T) {
	want := strings.Repeat("id: a:1\ndata: {}\n\n", 100)
	for _, encoding := range []string{"chunked", "identity"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Transfer-Encoding", encoding)
			for piece := range slices.Chunk([]byte(want), 31) {
				_, _ = w.Write(piece)
				_ = http.NewResponseController(w).Flush()
			}
		}))
		t.Cleanup(server.Close)
		address, _ := url.Parse(server.URL + "/")
		conn, err := DialEvents(t.Context(), address, nil, "")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Reset)
		var got collector
		for err == nil {
			err = conn.ReadOnce(&got, 7)
		}
		cutShort := func(message string) bool { return !strings.HasSuffix(message, "\n\n") }
		if !errors.Is(err, io.EOF) || strings.Join(got.messages, "") != want || slices.ContainsFunc(got.messages, cutShort) {
			t.Errorf("%s: got %v after %q", encoding, err, got.messages)
		}
	}
}

func TestARefusedHandshakeSaysWhy(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "too many sockets", http.StatusTooManyRequests)
	}))
	defer server.Close()
	address, _ := url.Parse(server.URL + "/")
	if _, err := Dial(t.Context(), address, nil, false); err == nil || !strings.Contains(err.Error(), "too many sockets") {
		t.Fatalf("got %v", err)
	}
}

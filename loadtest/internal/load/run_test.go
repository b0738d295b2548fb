package load

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/loadtest/internal/protocol"
	"github.com/spillway-gateway/spillway/loadtest/internal/target"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A relay is a one-topic server in Bun's protocol, which passes each request's
// events through tamper on their way to every reader.
type relay struct {
	tamper func(events [][]byte) [][]byte

	mu      sync.Mutex
	readers []*websocket.Conn
}

func (s *relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	for {
		_, message, err := conn.Read(r.Context())
		if err != nil {
			return
		}
		s.obey(r.Context(), conn, message)
	}
}

func (s *relay) obey(ctx context.Context, from *websocket.Conn, message []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if message[0] == 'S' {
		s.readers = append(s.readers, from)
		_ = from.Write(ctx, websocket.MessageText, []byte("ok"))
		return
	}
	events := s.tamper(bytes.Split(message, []byte("\n"))[1:])
	for _, reader := range s.readers {
		if events == nil {
			_ = reader.CloseNow()
		}
		for _, event := range events {
			_ = reader.Write(ctx, websocket.MessageText, event)
		}
	}
}

func runThrough(t *testing.T, tamper func([][]byte) [][]byte) Result {
	t.Helper()
	server := httptest.NewServer(&relay{tamper: tamper})
	defer server.Close()
	address, _ := url.Parse(server.URL)
	mix := Mix{Sockets: 3, Batch: 4, Rate: 400, Duration: 50 * time.Millisecond}.Over(Defaults)
	return Run(t.Context(), &target.Server{Protocol: protocol.Bun{}, URL: address}, mix, Observer{})
}

func TestRunCountsEveryDelivery(t *testing.T) {
	result := runThrough(t, func(events [][]byte) [][]byte { return events })
	if result.Fault != "" || result.Published != 20 || result.Deliveries != 60 {
		t.Fatalf("got %+v, want 20 events delivered three times each", result)
	}
}

func TestRunCatchesAServerThatCheats(t *testing.T) {
	for name, test := range map[string]struct {
		tamper func([][]byte) [][]byte
		fault  string
	}{
		"drops":   {func(e [][]byte) [][]byte { return [][]byte{e[0], e[2]} }, "event 2 where 1 was due"},
		"repeats": {func(e [][]byte) [][]byte { return append(e, e[3]) }, "event 3 where 4 was due"},
		"swaps":   {func(e [][]byte) [][]byte { return [][]byte{e[1], e[0]} }, "event 1 where 0 was due"},
		"alters":  {func(e [][]byte) [][]byte { e[1][100] = 'y'; return e }, "altered"},
		"strays":  {func(e [][]byte) [][]byte { e[0][11] = 'b'; return e }, "without subscribing"},
		"cuts":    {func([][]byte) [][]byte { return nil }, "a healthy reader"},
	} {
		t.Run(name, func(t *testing.T) {
			if result := runThrough(t, test.tamper); !strings.Contains(result.Fault, test.fault) || result.Figures != nil {
				t.Fatalf("got %+v, want a fault with %q", result, test.fault)
			}
		})
	}
}

func TestDrainReportsALostTail(t *testing.T) {
	s := session{credit: newCredit(10, 1)}
	s.credit.tryTake(7)
	if err := s.drain(t.Context(), nil, 0); err == nil || !strings.Contains(err.Error(), "7 deliveries never arrived") {
		t.Fatalf("got %v", err)
	}
}

func TestTheLoadIsBlamedOnlyWhenTheServerHadTimeToSpare(t *testing.T) {
	for _, test := range []struct {
		own, server float64
		cores       int
		shared      bool
		want        string
	}{
		{own: 0.99, server: 0.6, cores: 1, want: NoteLoadBound},
		{own: 0.99, server: 0.98, cores: 1, want: NoteLoadDearer},
		{own: 0.97, server: 0.98, cores: 1},
		{own: 0.4, server: 0.3, cores: 1},
		{own: 1.2, server: 0.7, cores: 2, shared: true, want: NoteLoadBound},
		{own: 0.7, server: 1.2, cores: 2, shared: true},
	} {
		if got := loadNote(map[Figure]float64{LoadCores: test.own, ServerCores: test.server}, test.cores, test.shared); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

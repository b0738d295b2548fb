package client

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// maxSpare keeps one huge write from pinning its buffer.
const maxSpare = 1 << 20

// A wire is the connection beneath the WebSocket library. A Write only queues, so
// it never blocks, and messages sent close together share one system call. What
// can be queued is bounded by the limit on unanswered publishes.
type wire struct {
	conn     io.ReadWriteCloser
	openedAt time.Time
	heardAt  atomic.Int64 // since openedAt
	wake     chan struct{}

	mu      sync.Mutex
	queued  []byte
	closing bool
}

// A wiring is a transport that puts a wire around the connection it upgrades.
type wiring struct {
	http.RoundTripper
	wire *wire
}

func (w *wiring) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if conn, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
		w.wire = &wire{conn: conn, openedAt: time.Now(), wake: make(chan struct{}, 1)}
		response.Body = w.wire
	}
	return response, nil
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.conn.Read(p)
	w.heardAt.Store(int64(time.Since(w.openedAt)))
	return n, err
}

func (w *wire) silence() time.Duration {
	return time.Since(w.openedAt) - time.Duration(w.heardAt.Load())
}

func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	w.queued = append(w.queued, p...)
	w.mu.Unlock()
	signal(w.wake)
	return len(p), nil
}

// Close ends the connection once what is queued has been written.
func (w *wire) Close() error {
	w.mu.Lock()
	w.closing = true
	w.mu.Unlock()
	signal(w.wake)
	return nil
}

// drop ends the connection now.
func (w *wire) drop() {
	_ = w.Close()
	_ = w.conn.Close() // it may be closed already
}

// flush writes what is queued until the wire is closed.
func (w *wire) flush() {
	defer w.drop()
	var batch []byte
	for closing := false; !closing; {
		<-w.wake
		w.mu.Lock()
		batch, w.queued, closing = w.queued, batch[:0], w.closing
		w.mu.Unlock()
		if len(batch) > 0 {
			// The reader meets the failure too, after any close frame that explains it.
			_, _ = w.conn.Write(batch)
		}
		if cap(batch) > maxSpare {
			batch = nil
		}
	}
}

// signal wakes the one goroutine that waits on a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

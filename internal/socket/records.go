package socket

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
)

// maxPendingRecords bounds what TLS may owe a peer that does not read.
const maxPendingRecords = 4 * drainStep

var errBacklog = errors.New("the peer is not reading")

// A recordConn lies beneath TLS. Once a socket has taken it over, its writes
// never block, so a sweep can encrypt. That time then slows publishers down,
// where on a goroutine of its own it would pass for a slow reader.
type recordConn struct {
	net.Conn

	mu      sync.Mutex
	direct  *directIO // nil until a socket takes over
	pending []byte    // what the kernel has not taken
}

// TLSListener is tls.NewListener for connections that may become sockets.
func TLSListener(inner net.Listener, config *tls.Config) net.Listener {
	return tls.NewListener(recordListener{inner}, config)
}

type recordListener struct{ net.Listener }

func (l recordListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &recordConn{Conn: conn}, nil
}

// takeOverRecords returns what lies beneath conn's TLS, or nil if it has none.
func takeOverRecords(conn net.Conn, direct *directIO) *recordConn {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return nil
	}
	r, ok := secure.NetConn().(*recordConn)
	if ok {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.direct = direct
	}
	return r
}

func (r *recordConn) Write(record []byte) (int, error) {
	r.mu.Lock()
	if r.direct == nil {
		r.mu.Unlock()
		return r.Conn.Write(record)
	}
	defer r.mu.Unlock()
	written := 0
	if len(r.pending) == 0 {
		written = r.direct.trySend(record)
	} else if len(r.pending) > maxPendingRecords {
		return 0, errBacklog
	}
	r.pending = append(r.pending, record[written:]...)
	return len(record), nil
}

// backlog returns the pending bytes. A nil recordConn has none.
func (r *recordConn) backlog() []byte {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending
}

// flush blocks until the kernel has taken the pending bytes.
func (r *recordConn) flush() error {
	for rest := r.backlog(); len(rest) > 0; rest = r.backlog() {
		if _, err := r.Conn.Write(rest); err != nil {
			return err
		}
		r.mu.Lock()
		if r.pending = r.pending[len(rest):]; len(r.pending) == 0 {
			r.pending = nil
		}
		r.mu.Unlock()
	}
	return nil
}

// tryEncrypt returns how much of f went through TLS before the kernel was full.
// It reports no error: the blocking write of the rest meets it again.
func (w *wire) tryEncrypt(f *frames) int {
	out := &eagerWriter{wire: w}
	pieces := make([][]byte, len(f.pieces))
	for i, p := range f.pieces {
		pieces[i] = p.bytes
	}
	_ = w.writeAll(out, pieces)
	return out.written
}

// An eagerWriter stops at the first step that the kernel does not take whole.
type eagerWriter struct {
	*wire
	written int
}

func (w *eagerWriter) Write(p []byte) (int, error) {
	for step := range slices.Chunk(p, drainStep) {
		if len(w.records.backlog()) > 0 {
			return 0, errBacklog
		}
		if _, err := w.Conn.Write(step); err != nil {
			return 0, err
		}
		w.written += len(step)
	}
	return len(p), nil
}

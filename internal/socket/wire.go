package socket

import (
	"crypto/tls"
	"encoding/binary"
	"net"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// A wire is the connection beneath the WebSocket library. The library's control
// frames and the hub's messages both pass through its one queue, as whole
// frames, so they cannot interleave. No write blocks its caller.
//
// The connection is closed only after finished or closing is set, so a direct
// write under mu never meets a descriptor that has been reused.
type wire struct {
	mu       sync.Mutex
	draining bool // a goroutine is writing the queue
	resume   bool // the session waits for that
	finished bool // nothing may follow: a close frame is out, or the connection has failed
	closing  bool // close once the queue has drained

	direct      directIO    // unusable under TLS, and outside Linux
	records     *recordConn // nil without TLS
	queue       [][]byte    // what the kernel has not taken; guarded by mu
	controlSize int         // of control frames queued since the queue was last empty; guarded by mu

	net.Conn
	owner *conn
	inbound
}

// maxControlSize bounds the pongs owed to a peer that does not read.
const maxControlSize = 64 << 10

// send writes messages, and reports whether the kernel took them all.
func (w *wire) send(messages []hub.Message) (written bool) {
	f := newFrames()
	defer f.release()
	for i := range messages {
		f.addMessage(&messages[i])
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writeLocked(f)
	w.resume = w.draining
	return !w.draining
}

// Write takes one whole control frame.
func (w *wire) Write(frame []byte) (int, error) {
	f := newFrames()
	defer f.release()
	f.scratch = append(f.scratch, w.checkedEcho(frame)...)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writeLocked(f); w.draining {
		w.controlSize += len(frame)
	}
	w.finished = w.finished || frame[0] == closeFrame
	return len(frame), nil
}

// checkedEcho replaces the library's echo of a close reason that is not UTF-8,
// which it does not check.
func (w *wire) checkedEcho(frame []byte) []byte {
	const reasonAt, fault = 4, websocket.StatusInvalidFramePayloadData
	if frame[0] != closeFrame || utf8.Valid(frame[min(reasonAt, len(frame)):]) {
		return frame
	}
	w.owner.stop(ending{ackproto.CauseProtocolError, "invalid UTF-8 in the close reason", fault})
	return binary.BigEndian.AppendUint16([]byte{closeFrame, 2}, uint16(fault))
}

// ping is sent from here because the library's would need a goroutine to wait in.
func (w *wire) ping() { _, _ = w.Write([]byte{pingFrame, 0}) }

// restartWriteTimeout spares a reader that is working through what it has taken.
func (w *wire) restartWriteTimeout() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.draining {
		_ = w.SetWriteDeadline(time.Now().Add(w.owner.server.Limits.WriteTimeout)) // Write reports a closed connection
	}
}

func (w *wire) hasRoomForPong() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.controlSize < maxControlSize
}

func (w *wire) writeLocked(f *frames) {
	if f.seal(); w.finished || w.closing || len(f.pieces) == 0 {
		return
	}
	written := 0
	if !w.draining && w.direct.usable() {
		if written = w.direct.tryWrite(f); written == f.size {
			return
		}
	} else if !w.draining && w.records != nil {
		written = w.tryEncrypt(f)
	}
	if w.queue = f.appendRest(w.queue, written); !w.draining && w.owesLocked() {
		w.draining = true
		w.owner.busy.Go(w.drain)
	}
}

func (w *wire) owesLocked() bool { return len(w.queue) > 0 || len(w.records.backlog()) > 0 }

// Close ends reading at once, and the connection when the queue has drained.
func (w *wire) Close() error {
	w.stopReading()
	w.mu.Lock()
	draining := w.draining
	w.closing = true
	w.mu.Unlock()
	if draining {
		return nil
	}
	return w.Conn.Close()
}

// drop closes the connection now, whatever is queued.
func (w *wire) drop() {
	w.mu.Lock()
	w.finished = true
	w.mu.Unlock()
	_ = beneathTLS(w.Conn).Close() // closing TLS would wait to write its alert
}

func beneathTLS(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if records, ok := conn.(*recordConn); ok {
		return records.Conn
	}
	return conn
}

package socket

import (
	"bufio"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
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
type wire struct {
	net.Conn
	owner  *conn
	direct directIO // unusable under TLS, and outside Linux
	inbound

	mu          sync.Mutex
	queue       [][]byte // what the kernel has not taken
	controlSize int      // of control frames queued since it was last empty
	draining    bool     // a goroutine is writing the queue
	resume      bool     // the session waits for that
	finished    bool     // nothing may follow: a close frame is out, or a write failed
	closing     bool     // close once the queue has drained
}

const (
	// drainStep is the progress that restarts the write timeout, and the size
	// of a TLS record.
	drainStep = 16 << 10
	// maxControlSize bounds the pongs owed to a peer that does not read.
	maxControlSize = 64 << 10
)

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
		written = w.direct.tryWrite(f)
	}
	if w.queue = f.appendRest(w.queue, written); len(w.queue) > 0 && !w.draining {
		w.draining = true
		w.owner.busy.Go(w.drain)
	}
}

var drainBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, drainStep) }}

// drain writes the queue, blocking, until it is empty.
func (w *wire) drain() {
	buffer := drainBuffers.Get().(*bufio.Writer)
	buffer.Reset(timedWriter{w})
	w.mu.Lock()
	for len(w.queue) > 0 {
		queue := w.queue
		w.queue = nil
		w.mu.Unlock()
		for i := range queue {
			_, _ = buffer.Write(queue[i]) // Flush repeats the error
			queue[i] = nil
		}
		err := buffer.Flush()
		// Any other failure reaches the reader too, after what the peer sent last.
		if errors.Is(err, os.ErrDeadlineExceeded) {
			w.owner.Stop(ackproto.CauseWriteTimeout, "")
		}
		w.mu.Lock()
		if err != nil {
			w.finished, w.queue = true, nil
		}
	}
	_ = w.SetWriteDeadline(time.Time{}) // fails only on a closed connection
	resume, closing := w.resume, w.closing
	w.draining, w.resume, w.controlSize = false, false, 0
	w.mu.Unlock()
	buffer.Reset(nil)
	drainBuffers.Put(buffer)
	if closing {
		_ = w.Conn.Close()
	} else if resume {
		w.owner.session.Resume()
	}
}

// A timedWriter gives each step of a write the whole write timeout.
type timedWriter struct{ *wire }

func (w timedWriter) Write(p []byte) (int, error) {
	for step := range slices.Chunk(p, drainStep) {
		start := time.Now()
		_ = w.SetWriteDeadline(start.Add(w.owner.server.Limits.WriteTimeout)) // Write reports a closed connection
		if _, err := w.Conn.Write(step); err != nil {
			return 0, err
		}
		// A write that had to wait shows that the peer reads, although its
		// pong may be stuck behind the backlog.
		if time.Since(start) > 100*time.Millisecond {
			w.owner.heard()
		}
	}
	return len(p), nil
}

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
	conn := w.Conn
	if layered, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = layered.NetConn() // closing TLS would wait to write its alert
	}
	_ = conn.Close()
}

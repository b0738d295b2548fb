package socket

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// drainStep is the progress that restarts the write timeout, and the size of a
// TLS record.
const drainStep = 16 << 10

// drain writes the queue, blocking, until it is empty.
func (w *wire) drain() {
	w.mu.Lock()
	for err := error(nil); err == nil && w.owesLocked(); {
		queue := w.queue
		w.queue = nil
		w.mu.Unlock()
		if err = w.writeStep(nil); err == nil {
			err = w.writeAll(timedWriter{w}, queue)
		}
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
	if closing {
		_ = w.Conn.Close()
	} else if resume {
		w.owner.session.Resume()
	}
}

var drainBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, drainStep) }}

func (w *wire) writeAll(out io.Writer, pieces [][]byte) (err error) {
	buffer := drainBuffers.Get().(*bufio.Writer)
	buffer.Reset(out)
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	write := func() {
		for i := range pieces {
			_, _ = buffer.Write(pieces[i]) // Flush repeats the error
			pieces[i] = nil
		}
		err = buffer.Flush()
	}
	if size > drainStep {
		w.direct.corked(write)
	} else {
		write()
	}
	buffer.Reset(nil)
	drainBuffers.Put(buffer)
	return err
}

// A timedWriter gives each step of a write the whole write timeout.
type timedWriter struct{ *wire }

func (w timedWriter) Write(p []byte) (int, error) {
	for step := range slices.Chunk(p, drainStep) {
		if err := w.writeStep(step); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// writeStep blocks until the kernel has the step, and any records before it.
func (w *wire) writeStep(step []byte) error {
	start := time.Now()
	_ = w.SetWriteDeadline(start.Add(w.owner.server.Limits.WriteTimeout)) // Write reports a closed connection
	if len(step) > 0 {
		if _, err := w.Conn.Write(step); err != nil {
			return err
		}
	}
	if err := w.records.flush(); err != nil {
		return err
	}
	// A write that had to wait shows that the peer reads, although its
	// pong may be stuck behind the backlog.
	if time.Since(start) > 100*time.Millisecond {
		w.owner.heard()
	}
	return nil
}

package link

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

// drainStep is the progress that restarts the write timeout, and the size of a
// TLS record.
const drainStep = 16 << 10

// drain writes the queue, blocking, until it is empty.
func (l *Link) drain() {
	l.mu.Lock()
	for err := error(nil); err == nil && l.owesLocked(); {
		queue := l.queue
		l.queue = nil
		l.mu.Unlock()
		if err = l.writeStep(nil); err == nil {
			err = l.writeAll(timedWriter{l}, queue)
		}
		// Any other failure reaches the reader too, after what the peer sent last.
		if errors.Is(err, os.ErrDeadlineExceeded) {
			l.owner.Stalled()
		}
		l.mu.Lock()
		if err != nil {
			l.finished, l.queue = true, nil
		}
	}
	_ = l.conn.SetWriteDeadline(time.Time{}) // fails only on a closed connection
	awaited := l.awaited
	l.draining, l.awaited, l.extra = false, false, 0
	l.mu.Unlock()
	if awaited {
		l.owner.Drained()
	}
}

var drainBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, drainStep) }}

func (l *Link) writeAll(out io.Writer, pieces [][]byte) (err error) {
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
		l.direct.corked(write)
	} else {
		write()
	}
	buffer.Reset(nil)
	drainBuffers.Put(buffer)
	return err
}

// A timedWriter gives each step of a write the whole write timeout.
type timedWriter struct{ *Link }

func (w timedWriter) Write(p []byte) (int, error) {
	size := drainStep
	if !w.neverBlocks() { // all its writes come here, uncorked, and each costs a packet
		size *= 4
	}
	for step := range slices.Chunk(p, size) {
		if err := w.writeStep(step); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// writeStep blocks until the kernel has the step, and any records before it.
func (l *Link) writeStep(step []byte) error {
	start := time.Now()
	_ = l.conn.SetWriteDeadline(start.Add(l.writeTimeout)) // Write reports a closed connection
	if len(step) > 0 {
		if _, err := l.conn.Write(step); err != nil {
			return err
		}
	}
	if err := l.records.flush(); err != nil {
		return err
	}
	// A write that had to wait shows that the peer reads, although its
	// pong may be stuck behind the backlog.
	if time.Since(start) > 100*time.Millisecond {
		l.owner.Heard()
	}
	return nil
}

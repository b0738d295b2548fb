package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/config"
)

const (
	// smallBody is the size up to which a body costs no more than its
	// connection does, and is never refused for the sake of others.
	smallBody = 4 << 10
	// maxPooledBody keeps one large request from pinning its buffer.
	maxPooledBody = 1 << 20
)

var smallBuffers, otherBuffers = bufferPool(), bufferPool()

func bufferPool() *sync.Pool {
	return &sync.Pool{New: func() any { return new(make([]byte, 0, smallBody)) }}
}

// A bodyReader reads the events of publishes, and bounds the memory that all of
// them hold together. Bytes count as they arrive, so a mere Content-Length
// reserves nothing.
type bodyReader struct {
	maxBytes, budget int64
	timeout          time.Duration
	held             atomic.Int64
}

func newBodyReader(limits config.Limits) *bodyReader {
	return &bodyReader{
		maxBytes: int64(limits.Socket.MessageBytes),
		budget:   limits.HTTP.TransferBytes,
		timeout:  limits.HTTP.TransferTimeout,
	}
}

// A body is one request's share of a bodyReader. Its events are valid until release.
type body struct {
	reader  *bodyReader
	pool    *sync.Pool
	buffer  *[]byte
	text    []byte
	charged int64
}

func (r *bodyReader) open(length int64) body {
	pool := otherBuffers
	if 0 <= length && length < smallBody {
		pool = smallBuffers
	}
	buffer := pool.Get().(*[]byte)
	return body{reader: r, pool: pool, buffer: buffer, text: (*buffer)[:0]}
}

func (b *body) release() {
	if b.charged > 0 {
		b.reader.held.Add(-b.charged)
	}
	if cap(b.text) <= maxPooledBody {
		*b.buffer = b.text
	}
	b.pool.Put(b.buffer)
}

// charge never refuses a request that has the budget to itself.
func (b *body) charge(size int) error {
	if b.pool == smallBuffers {
		return nil
	}
	b.charged += int64(size)
	if held := b.reader.held.Add(int64(size)); held > b.reader.budget && held > b.charged {
		return ackproto.Errorf(ackproto.OverLimit, "too many large requests are arriving at once (limits.transfer_bytes): try again shortly")
	}
	return nil
}

func (b *body) fill(r *http.Request) error {
	limit := b.reader.maxBytes
	if r.ContentLength > limit {
		return b.tooBig()
	} else if r.ContentLength >= 0 {
		limit = r.ContentLength
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return ackproto.Errorf(ackproto.BadRequest, "the body has the Content-Encoding %.20q: send it uncompressed", encoding)
	}
	for {
		if size := len(b.text); size == cap(b.text) {
			b.text = slices.Grow(b.text, min(size, int(limit)+1-size))
		}
		n, err := r.Body.Read(b.text[len(b.text):cap(b.text)])
		if b.text = b.text[:len(b.text)+n]; int64(len(b.text)) > limit {
			return b.tooBig()
		}
		if err := b.charge(n); err != nil {
			return err
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return ackproto.Errorf(ackproto.BadRequest, "the body did not arrive within %v (limits.transfer_timeout): send less at a time", b.reader.timeout)
		case err != nil:
			return ackproto.Errorf(ackproto.BadRequest, "the body did not arrive whole: send it again")
		}
	}
}

func (b *body) tooBig() error {
	return ackproto.Errorf(ackproto.TooBig, "the body is larger than %d bytes (limits.message_bytes): split it", b.reader.maxBytes)
}

// eventCost is the memory of one parsed event, in a list that grows.
const eventCost = 2 * int(unsafe.Sizeof(ackproto.Event{}))

// events first charges for as many as the text could hold, since tiny events
// take many times their text once they are parsed.
func (b *body) events() ([]ackproto.Event, error) {
	most := min(bytes.Count(b.text, []byte("{")), len(b.text)/len(`{"data":0}`), ackproto.MaxEvents)
	if err := b.charge(most * eventCost); err != nil {
		return nil, err
	}
	return ackproto.ParseEvents(b.text)
}

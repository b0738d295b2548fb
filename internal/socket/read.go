package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/ackproto"
)

const (
	// smallMessage is all that a socket may send before it has authenticated.
	smallMessage = 64 << 10
	// maxIncoming is how many of the largest messages may be half read at once,
	// over all sockets.
	maxIncoming = 16
	// maxPooledMessage keeps one huge message from pinning its buffer.
	maxPooledMessage = 1 << 20
)

var messageBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, 1024)) }}

// read handles the socket's messages until it ends. Before it waits for more
// it moves to a new goroutine, which leaves the stack that handling grew behind.
func (c *conn) read() {
	for c.readOne() {
		if !c.wire.hasUnread() {
			go c.read()
			return
		}
	}
	c.busy.Done()
}

func (c *conn) readOne() bool {
	switch kind, reader, err := c.ws.Reader(context.Background()); {
	case err != nil:
		c.readFailed(err)
	case kind != websocket.MessageText:
		c.Stop(ackproto.CauseProtocolError, "messages must be text, not binary")
	default:
		c.receive(reader)
	}
	return !c.stopped()
}

func (c *conn) receive(reader io.Reader) {
	buffer := messageBuffers.Get().(*[]byte)
	text, complete := c.readMessage(reader, (*buffer)[:0])
	if complete && !c.stopped() {
		c.handle(text)
	}
	if cap(text) <= maxPooledMessage {
		*buffer = text
	}
	messageBuffers.Put(buffer)
}

// readMessage appends a message to text, or stops the socket.
func (c *conn) readMessage(reader io.Reader, text []byte) (_ []byte, complete bool) {
	limit, advice := c.server.Limits.MessageBytes, "limits.message_bytes"
	if c.anonymous() && limit > smallMessage {
		limit, advice = smallMessage, "before auth"
	}
	var counted int64
	defer func() {
		if counted > 0 {
			c.server.incoming.Add(-counted)
		}
	}()
	for {
		if len(text) == cap(text) {
			text = slices.Grow(text, min(len(text), limit+1-len(text)))
		}
		n, err := reader.Read(text[len(text):cap(text)])
		text = text[:len(text)+n]
		if len(text) > limit {
			c.Stop(ackproto.CauseTooBig, fmt.Sprintf("a message may have %d bytes (%s)", limit, advice))
			return text, false
		}
		if len(text) > smallMessage {
			counted += int64(n)
			if c.server.incoming.Add(int64(n)) > maxIncoming*int64(limit) {
				c.Stop(ackproto.CauseOverLimit, "too many large messages are arriving at once")
				return text, false
			}
		}
		// The library also reports EOF when the connection ends in mid-message.
		if errors.Is(err, io.EOF) && !c.wire.ended.Load() {
			return text, true
		}
		if err != nil {
			c.readFailed(err)
			return text, false
		}
	}
}

func (c *conn) readFailed(err error) {
	switch {
	case websocket.CloseStatus(err) != -1:
		c.Stop(ackproto.CauseClientClosed, "")
	case c.wire.ended.Load():
		c.Stop(ackproto.CauseRemoteEOF, "")
	default:
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		c.stop(ending{ackproto.CauseProtocolError, err.Error(), websocket.StatusProtocolError})
	}
}

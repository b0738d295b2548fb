package socket

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/link"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// Readable implements link.Owner.
func (c *conn) Readable() {
	var err error
	for err == nil {
		err = c.readOne()
	}
	if !errors.Is(err, link.ErrIdle) {
		c.readFailed(err)
		c.reading.Done()
	}
}

// readOne reads a message, a ping or a pong. The library would wait for the next
// message after a ping or pong, and so keep the goroutine. Those are taken here,
// and so is a message that has arrived as one whole frame, which then needs no
// copy. The library reads all the rest, and finds the faults.
func (c *conn) readOne() error {
	unread, err := c.link.Next()
	if err == nil && len(unread) < 2 {
		unread, err = c.link.Peek(2)
	}
	if errors.Is(err, link.ErrIdle) { // the next reader may be running already
		return err
	} else if err != nil {
		c.ended = true
		return err
	}
	use := c.handle
	if c.windowBits != 0 && unread[0]&^final == compressed|opText {
		use = c.inflate
		unread[0] &^= compressed // the library knows nothing of it
	}
	first := unread[0]
	header, size := frameSize(unread)
	control := (first == final|opPing || first == final|opPong) && header == shortHeader
	if control {
		unread, _ = c.link.Peek(header + size) // after an error it is not whole, and the library meets that again
	}
	if whole := header > 0 && header+size <= len(unread); !whole || !control && first != final|opText {
		return c.readWithLibrary(use)
	}
	payload := unread[header : header+size]
	unmask(payload, unread[header-4:])
	c.link.Consume(header + size)
	switch first {
	case final | opPing:
		c.pinged(payload)
	case final | opPong:
		c.ponged(payload)
	default:
		use(payload)
	}
	return nil
}

// shortHeader is the size of the header of a masked frame of up to 125 bytes.
const shortHeader = 2 + 4

// frameSize returns the sizes of a masked frame's header and payload, if its
// length has arrived and is below 64 KiB. Otherwise both are 0.
func frameSize(frame []byte) (header, payload int) {
	const masked = 0x80
	switch length := int(frame[1]) - masked; {
	case 0 <= length && length < 126:
		return shortHeader, length
	case length == 126 && len(frame) >= 4:
		return shortHeader + 2, int(binary.BigEndian.Uint16(frame[2:]))
	default:
		return 0, 0
	}
}

func unmask(payload, key []byte) {
	wide := uint64(binary.LittleEndian.Uint32(key)) * (1<<32 + 1)
	for ; len(payload) >= 8; payload = payload[8:] {
		binary.LittleEndian.PutUint64(payload, binary.LittleEndian.Uint64(payload)^wide)
	}
	for i := range payload {
		payload[i] ^= key[i%4]
	}
}

// maxPooledMessage keeps one huge message from pinning its buffer.
const maxPooledMessage = 1 << 20

var messageBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, 1024)) }}

// collect lends use all that reader has, unless the session stops first.
func (c *conn) collect(reader io.Reader, use func(text []byte)) error {
	buffer := messageBuffers.Get().(*[]byte)
	text := (*buffer)[:0]
	defer func() {
		if cap(text) <= maxPooledMessage {
			*buffer = text
		}
		messageBuffers.Put(buffer)
	}()
	var share *arrival
	resize := func(size int) { share = c.server.unfinished.resize(share, c, size) }
	defer resize(0)
	for !c.session.Stopped() {
		if len(text) == cap(text) {
			text = slices.Grow(text, min(len(text), c.server.sessions.Limits.MessageBytes+1-len(text)))
		}
		// The library returns only when it has filled its room, and until then nothing of that is counted.
		n, err := reader.Read(text[len(text):min(cap(text), len(text)+largeMessage)])
		if text = text[:len(text)+n]; !c.session.CheckSize(len(text)) {
			break
		}
		resize(len(text))
		// The library also reports EOF when the connection ends in mid-message.
		if errors.Is(err, io.EOF) && !c.ended {
			resize(0)
			use(text)
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) handle(text []byte) {
	if c.session.Stopped() || !c.session.CheckSize(len(text)) {
		return
	}
	if err := c.session.Handle(text); errors.Is(err, wirefmt.ErrInvalidUTF8) {
		c.stopForFault(websocket.StatusInvalidFramePayloadData, err.Error())
	} else if err != nil {
		c.stopForClient(ackproto.CauseProtocolError, err.Error())
	}
}

func (c *conn) readFailed(err error) {
	switch theirs, closed := errors.AsType[websocket.CloseError](err); {
	case closed:
		c.answerClose(theirs)
	case c.ended:
		c.stopForClient(ackproto.CauseRemoteEOF, "")
	default:
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		c.stopForFault(websocket.StatusProtocolError, err.Error())
	}
}

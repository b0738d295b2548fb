package socket

import (
	"bufio"
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/link"
	"github.com/spillway-gateway/spillway/internal/session"
)

// A conn is one socket: a session's Duplex, and a link's Owner.
type conn struct {
	// A send touches only these and the start of the link, which share a cache line.
	sentAt     atomic.Int64  // when it was last sent a message
	errorProbe atomic.Uint64 // to go out with the next; 0 for none
	splitAbove int32         // the size of the largest message that goes whole
	takesParts bool
	windowBits uint8 // 0 without compression
	link       link.Link

	server  *Server
	session *session.Session
	ws      *websocket.Conn
	reading sync.WaitGroup // until the reader has met the end
	// fault, where set, is the close code that RFC 6455 gives for a breach of the framing.
	fault atomic.Int32
	liveness

	// Owned by the reader.
	readAhead *bufio.Reader // the library's
	ended     bool          // the library has been told that the connection has
}

// Stop implements hub.Conn.
func (c *conn) Stop(cause ackproto.Cause, detail string) { c.session.Stop(cause, detail) }

// stopForClient ends the socket for something that its client did, after all
// that the client had said before.
func (c *conn) stopForClient(cause ackproto.Cause, detail string) {
	c.session.Settle()
	c.Stop(cause, detail)
}

func (c *conn) stopForFault(code websocket.StatusCode, detail string) {
	c.fault.CompareAndSwap(0, int32(code))
	c.stopForClient(ackproto.CauseProtocolError, detail)
}

// Close implements session.Transport. The reader goes on until the client's own
// close frame, since closing on unread bytes could destroy ours on its way.
func (c *conn) Close(cause ackproto.Cause, detail string) {
	code, fault := cause.CloseCode(), int(c.fault.Load())
	if cause == ackproto.CauseProtocolError && fault != 0 {
		code = fault
	}
	if code != 0 {
		c.link.Finish(appendClose(nil, code, cause.CloseReason(detail)))
	}
	if code == fault || cause == ackproto.CausePingTimeout || cause == ackproto.CauseWriteTimeout {
		c.link.StopReading() // no answer is coming
	}
	c.reading.Wait()
	_ = c.ws.CloseNow() // it fails only if the library has closed itself
	c.link.Close()
}

func appendClose(dst []byte, code int, reason string) []byte {
	dst = binary.BigEndian.AppendUint16(appendHeader(dst, final|opClose, 2+len(reason)), uint16(code))
	return append(dst, reason...)
}

// Drop implements session.Transport.
func (c *conn) Drop() { c.link.Drop() }

// Drained implements link.Owner.
func (c *conn) Drained() { c.session.Hub.Resume() }

// Stalled implements link.Owner.
func (c *conn) Stalled() { c.Stop(ackproto.CauseWriteTimeout, "") }

// Acked implements session.Duplex.
func (c *conn) Acked() { c.link.Excuse() }

// A libraryConn is the connection as the WebSocket library sees it.
type libraryConn struct {
	net.Conn
	conn *conn
}

func (l *libraryConn) Read(p []byte) (int, error) {
	n, err := l.conn.link.Read(p)
	l.conn.ended = err != nil
	return n, err
}

// Write takes the one frame that the library writes: a close, in answer to the
// client's own or to a breach.
func (l *libraryConn) Write(frame []byte) (int, error) {
	const reasonAt = 4
	if utf8.Valid(frame[min(reasonAt, len(frame)):]) {
		l.conn.link.Finish(frame)
	} else { // the library echoes the client's reason unchecked
		l.conn.stopForFault(websocket.StatusInvalidFramePayloadData, "invalid UTF-8 in the close reason")
	}
	return len(frame), nil
}

// Close leaves the connection to conn.Close.
func (*libraryConn) Close() error { return nil }

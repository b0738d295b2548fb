package sse

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/link"
	"github.com/spillway-gateway/spillway/internal/recode"
	"github.com/spillway-gateway/spillway/internal/session"
)

// A stream is one reply: a session's Transport, and a link's Owner.
type stream struct {
	sentAt atomic.Int64 // when it was last sent a message
	link   link.Link

	server  *Server
	session *session.Session
	gzip    bool

	answered chan struct{} // closed once the request has its stream, or is to get an error
	attached bool          // it has its stream; set before that
	response atomic.Pointer[response]
	reading  sync.WaitGroup

	// Owned by Send, and then by Close.
	resumed   bool // the client has a position already
	epoch     string
	member    gzipMember
	deflating recode.Share
}

// Send implements hub.Conn.
func (st *stream) Send(messages []hub.Message) bool {
	st.sentAt.Store(int64(session.Now()))
	out := link.NewBatch()
	for i := range messages {
		message := &messages[i]
		if len(message.Runs) == 0 {
			st.add(out, st.encodeNamed(message.Text), nil)
			continue
		}
		text := st.server.encodeEvents(message, st.epoch)
		var blocks []byte
		if st.gzip {
			recoded := hub.Message{Runs: [][]byte{text}, Size: len(text), Compress: message.Compress, Shared: message.Shared}
			blocks = st.server.deflater.Deflate(&recoded, recode.MaxWindowBits, &st.deflating)
		}
		st.add(out, text, blocks)
	}
	return st.link.Send(out)
}

// add takes text that never changes, and its deflate blocks if it has any.
func (st *stream) add(out *link.Batch, text, blocks []byte) {
	switch {
	case !st.gzip:
		out.Share(text)
	case blocks == nil:
		out.Text = st.member.appendStored(out.Text, text)
	default:
		st.member.count(text)
		out.Share(blocks)
	}
}

// Stop implements hub.Conn.
func (st *stream) Stop(cause ackproto.Cause, detail string) { st.session.Stop(cause, detail) }

// Tick implements session.Transport.
func (st *stream) Tick(now time.Duration) time.Duration { return st.session.Heartbeat(now, &st.sentAt) }

// Close implements session.Transport.
func (st *stream) Close(cause ackproto.Cause, detail string) {
	if <-st.answered; !st.attached {
		return
	}
	last := encodeClose(cause, detail)
	if st.gzip {
		last = st.member.appendEnd(st.member.appendStored(nil, last))
	}
	st.link.Finish(last)
	st.link.Close()
	st.reading.Wait()
	if reply := st.response.Load(); reply != nil {
		reply.release()
	}
}

// Drop implements session.Transport.
func (st *stream) Drop() {
	if reply := st.response.Load(); reply != nil {
		reply.abort()
	}
	st.link.Drop()
}

// Readable implements link.Owner. A client has nothing to say, but it may hang up.
func (st *stream) Readable() {
	unread, err := st.link.Next()
	for ; err == nil; unread, err = st.link.Next() {
		st.link.Consume(len(unread))
		st.session.CountMessage()
	}
	if !errors.Is(err, link.ErrIdle) {
		st.Stop(ackproto.CauseRemoteEOF, "")
		st.reading.Done()
	}
}

// Heard implements link.Owner.
func (*stream) Heard() {}

// Drained implements link.Owner.
func (st *stream) Drained() { st.session.Hub.Resume() }

// Stalled implements link.Owner.
func (st *stream) Stalled() { st.Stop(ackproto.CauseWriteTimeout, "") }

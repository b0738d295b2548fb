package socket

import (
	"bufio"
	"bytes"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// The library's own buffers are tiny, since every socket keeps them. The one
// for writing holds the largest control frame, so each arrives in one Write.
const (
	libraryReadBuffer  = 16
	libraryWriteBuffer = 128
)

// A hijacker puts a conn's wire beneath the library.
type hijacker struct {
	http.ResponseWriter
	conn *conn
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	netConn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	w := &h.conn.wire
	w.Conn, w.owner = netConn, h.conn
	w.direct.init(netConn, &w.inbound)
	w.records = takeOverRecords(netConn, &w.direct)
	// The client's first messages may have come with the handshake.
	early, _ := buffers.Peek(buffers.Reader.Buffered())
	w.unread = bytes.Clone(early)
	return w, bufio.NewReadWriter(bufio.NewReaderSize(w, libraryReadBuffer), bufio.NewWriterSize(w, libraryWriteBuffer)), nil
}

// inbound is the reading half of a wire. It borrows a large buffer only while
// there are bytes in it, so a busy publisher costs few system calls and an idle
// socket no memory.
type inbound struct {
	unread   []byte
	borrowed *readBuffer
	buffered atomic.Bool // unread is not empty
	ended    atomic.Bool // the connection has given its last byte
}

type readBuffer [64 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

func (w *wire) Read(p []byte) (n int, err error) {
	switch {
	case len(w.unread) > 0:
	case w.direct.usable():
		err = w.direct.fill()
		w.owner.heard()
	default:
		// TLS can give its last bytes together with the end, which it then repeats.
		if n, err = w.Conn.Read(p); n > 0 {
			err = nil
		}
		w.owner.heard()
	}
	if err != nil {
		w.ended.Store(true)
	}
	if len(w.unread) > 0 {
		n = copy(p, w.unread)
		if w.unread = w.unread[n:]; len(w.unread) == 0 {
			w.giveBack()
		}
		if more := len(w.unread) > 0; more != w.hasUnread() { // a load costs far less than a store
			w.buffered.Store(more)
		}
	}
	return n, err
}

func (in *inbound) giveBack() {
	if in.borrowed != nil {
		readBuffers.Put(in.borrowed)
	}
	in.unread, in.borrowed = nil, nil
}

func (in *inbound) hasUnread() bool { return in.buffered.Load() }

func (w *wire) stopReading() {
	_ = w.SetReadDeadline(time.Unix(1, 0)) // fails only on a closed connection
}

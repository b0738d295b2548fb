package sse

import (
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

// A response is a link.Conn that writes through a ResponseWriter. It cannot be read.
type response struct {
	writer     http.ResponseWriter
	controller *http.ResponseController
	closed     chan struct{} // the handler may return

	mu    sync.Mutex
	ended bool // deadlines are no longer to be set
}

func newResponse(w http.ResponseWriter) *response {
	r := &response{writer: w, controller: http.NewResponseController(w), closed: make(chan struct{})}
	_ = r.controller.SetReadDeadline(time.Time{}) // the server's would end the request; a writer without one has none
	return r
}

func (r *response) Write(p []byte) (int, error) {
	n, err := r.writer.Write(p)
	if err != nil {
		return n, err
	}
	return n, r.controller.Flush()
}

func (r *response) SetWriteDeadline(deadline time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return net.ErrClosed
	}
	return r.controller.SetWriteDeadline(deadline)
}

// abort fails the write that is under way, and all later ones.
func (r *response) abort() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		r.ended = true
		_ = r.controller.SetWriteDeadline(time.Unix(1, 0)) // without deadlines, the write ends with its connection
	}
}

// release lets the handler return, after which its writer must not be touched.
func (r *response) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	close(r.closed)
}

func (*response) Read([]byte) (int, error)        { return 0, errors.ErrUnsupported }
func (*response) SetReadDeadline(time.Time) error { return nil }
func (*response) Close() error                    { return nil }

package natstest

import (
	"net"
	"strings"
	"sync"
	"testing"
)

// A Link carries a gateway's connections to NATS, and can fail like a network.
// The servers must not advertise their own addresses, or clients go round it.
type Link struct {
	// URL is what the gateway connects to.
	URL string

	mu       sync.Mutex
	conns    map[net.Conn]bool
	cut      bool
	deaf     bool
	carrying sync.WaitGroup
}

// NewLink starts a link to the servers that url names.
func NewLink(t testing.TB, url string) *Link {
	t.Helper()
	l := &Link{conns: map[net.Conn]bool{}}
	t.Cleanup(func() {
		l.Cut()
		l.carrying.Wait()
	})
	var urls []string
	for target := range strings.SplitSeq(url, ",") {
		listener := listen(t)
		t.Cleanup(func() { listener.Close() })
		urls = append(urls, "nats://"+listener.Addr().String())
		l.carrying.Go(func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				far, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(target, "nats://"))
				if err != nil {
					near.Close()
					continue
				}
				l.join(near, far)
			}
		})
	}
	l.URL = strings.Join(urls, ",")
	return l
}

func (l *Link) join(near, far net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut {
		near.Close()
		far.Close()
		return
	}
	l.conns[near], l.conns[far] = true, true
	l.carrying.Go(func() { l.carry(near, far, false) })
	l.carrying.Go(func() { l.carry(far, near, true) })
}

func (l *Link) carry(from, to net.Conn, fromServer bool) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		l.mu.Lock()
		lost := fromServer && l.deaf
		l.mu.Unlock()
		if err == nil && !lost {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// Cut breaks all connections and refuses new ones.
func (l *Link) Cut() { l.set(true, false) }

// Mend ends a failure. The connections that suffered it are broken.
func (l *Link) Mend() { l.set(false, false) }

// Deafen lets the gateway's messages through, and silently loses all answers.
func (l *Link) Deafen() { l.set(false, true) }

func (l *Link) set(cut, deaf bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut, l.deaf = cut, deaf; !deaf {
		for conn := range l.conns {
			conn.Close()
		}
		clear(l.conns)
	}
}

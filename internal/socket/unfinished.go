package socket

import (
	"cmp"
	"slices"
	"sync"

	"github.com/spillway-gateway/spillway/ackproto"
)

const (
	// largeMessage is the size from which a message that is arriving is counted.
	largeMessage = 64 << 10
	// maxUnfinished is how many of the largest may be arriving at once.
	maxUnfinished = 16
)

// unfinished bounds the memory of the large messages that all sockets are
// reading. When it is full, the subject that holds the most loses its oldest
// message. Leaving messages unfinished thus cannot keep out those of others.
type unfinished struct {
	budget int

	mu       sync.Mutex
	bytes    int
	arrivals []*arrival // oldest first
}

// An arrival is one message's share.
type arrival struct {
	conn    *conn
	subject string
	bytes   int
}

// resize sets a message's share, and returns the arrival to pass next time. That
// is nil while the message is small, or once it is gone, which a size of 0 says.
func (u *unfinished) resize(a *arrival, c *conn, size int) *arrival {
	if a == nil && size < largeMessage {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if a == nil {
		a = &arrival{conn: c, subject: c.session.Subject()}
		u.arrivals = append(u.arrivals, a)
	}
	if size == 0 || c.session.Stopped() {
		u.removeLocked(a)
		return nil
	}
	u.bytes, a.bytes = u.bytes+size-a.bytes, size
	for u.bytes > u.budget {
		loser := u.loserLocked()
		u.removeLocked(loser)
		loser.conn.Stop(ackproto.CauseOverLimit, "too many large messages are arriving at once, and this one took the longest")
		loser.conn.link.StopReading() // a read that waits would keep the memory
	}
	return a
}

func (u *unfinished) removeLocked(a *arrival) {
	u.bytes, a.bytes = u.bytes-a.bytes, 0
	u.arrivals = slices.DeleteFunc(u.arrivals, func(other *arrival) bool { return other == a })
}

func (u *unfinished) loserLocked() *arrival {
	held := make(map[string]int)
	for _, a := range u.arrivals {
		held[a.subject] += a.bytes
	}
	return slices.MaxFunc(u.arrivals, func(a, b *arrival) int { return cmp.Compare(held[a.subject], held[b.subject]) })
}

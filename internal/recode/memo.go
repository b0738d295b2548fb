// Package recode gives the hub's messages another encoding, once for all the
// readers that are sent the same one.
package recode

import (
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/hub"
)

// A Memo forgets all that it holds after this long, or this many bytes of
// messages. Readers that share a message get it within a sweep or two.
const (
	memoTime  = time.Second
	memoBytes = 32 << 20
)

// A Memo keeps a T for each recent shared message. It knows a message by where
// its runs lie, which no other bytes can while it remembers them. Its zero value
// is ready, and calls may overlap.
type Memo[T any] struct {
	mu     sync.Mutex
	values map[identity]*T
	bytes  int
}

type identity struct {
	first, last *byte // of the first and the last run
	size        int
}

// Of returns the value of a message that is Shared. It is zero at first.
func (m *Memo[T]) Of(message *hub.Message) *T {
	id := identity{&message.Runs[0][0], &message.Runs[len(message.Runs)-1][0], message.Size}
	m.mu.Lock()
	defer m.mu.Unlock()
	if value := m.values[id]; value != nil {
		return value
	}
	if m.values == nil {
		m.values = make(map[identity]*T)
		time.AfterFunc(memoTime, m.forget)
	}
	if m.bytes += message.Size; m.bytes > memoBytes {
		clear(m.values)
		m.bytes = message.Size
	}
	value := new(T)
	m.values[id] = value
	return value
}

func (m *Memo[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values, m.bytes = nil, 0
}

// Package memo remembers what was made of the last few messages. The readers of
// a topic mostly receive the same bytes, and comparing all of them with a message
// that has been worked on takes a fraction of the time of doing that work again.
package memo

import (
	"bytes"
	"sync"
)

// A Memo holds outcomes of type T. Its zero value is empty. It is safe for
// concurrent use, and each core has its own messages.
type Memo[T any] struct{ shelves sync.Pool }

type shelf[T any] struct {
	messages [8][]byte
	outcomes [8]T
	oldest   int
}

// Use calls use with the outcome for a message that is not empty. If the message is
// new, work first overwrites an old outcome, whose memory it may reuse.
func (m *Memo[T]) Use(message []byte, work, use func(*T)) {
	s, ok := m.shelves.Get().(*shelf[T])
	if !ok {
		s = new(shelf[T])
	}
	defer m.shelves.Put(s)
	for i, known := range s.messages {
		if bytes.Equal(known, message) {
			use(&s.outcomes[i])
			return
		}
	}
	i := s.oldest
	s.oldest = (i + 1) % len(s.messages)
	s.messages[i] = append(s.messages[i][:0], message...)
	work(&s.outcomes[i])
	use(&s.outcomes[i])
}

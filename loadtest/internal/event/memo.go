package event

import "bytes"

// Remembering pays for a message of several events that fits the CPU's cache.
const (
	fewestRemembered  = 8 // events
	largestRemembered = 256 << 10
)

// A memo holds the last few messages that were scanned. The readers of a topic
// mostly receive the same bytes, and comparing all of them with a message that
// has been checked takes a fraction of the time of checking them again.
type memo struct {
	recent [8]scanned
	oldest int
}

type scanned struct {
	message []byte
	runs    []Run
	done    int
	err     error
}

// recall returns the outcome of scanning message, which is valid until the next call.
func (m *memo) recall(f Format, message []byte) *scanned {
	for i := range m.recent {
		if bytes.Equal(m.recent[i].message, message) {
			return &m.recent[i]
		}
	}
	s := &m.recent[m.oldest]
	m.oldest = (m.oldest + 1) % len(m.recent)
	s.message = append(s.message[:0], message...)
	s.runs, s.done, s.err = f.scan(s.runs[:0], message)
	return s
}

// Package event makes the load test's events, and finds them again in any
// server's messages without decoding the JSON around them.
//
// An event's data is a JSON object of a chosen size:
//
//	{"v":"~TTTTTSSSSSSSSSSNNNNNNNNxxxxxxxx"}
//
// T is the topic's index, S the time at which the event was meant to be sent,
// and N its number within the topic, all with the letters a to p as hexadecimal
// digits. No server's envelope holds a tilde, so each one starts an event.
package event

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sync"
	"time"
)

const (
	opening = `{"v":"`
	marker  = '~'
	closing = `"}`

	topicDigits  = 5
	sentDigits   = 10
	numberDigits = 8
	numberAt     = 1 + topicDigits + sentDigits
	headerSize   = numberAt + numberDigits

	// MinSize is the size of data without padding.
	MinSize = len(opening) + headerSize + len(closing)
	// MaxTopics is the number of topics that events can tell apart.
	MaxTopics = 1 << (4 * topicDigits)
)

// A Run is consecutive events of one topic that were sent at the same time.
type Run struct {
	Topic int
	First uint32
	Count uint32
	Sent  time.Duration // since the test began, in whole microseconds
}

// End returns the number that follows the run's last.
func (r Run) End() uint32 { return r.First + r.Count }

// A Format writes and reads events of one size.
type Format struct {
	tail  []byte     // the padding and the closing
	memos *sync.Pool // of *memo, so that each core has its own
}

// NewFormat returns the format of data that is size bytes long, at least MinSize.
func NewFormat(size int) Format {
	return Format{
		tail:  append(bytes.Repeat([]byte{'x'}, size-MinSize), closing...),
		memos: &sync.Pool{New: func() any { return new(memo) }},
	}
}

// Size returns the size of an event's data.
func (f Format) Size() int { return len(opening) + headerSize + len(f.tail) }

// Append appends the data of the event in run that has the given number.
func (f Format) Append(dst []byte, run Run, number uint32) []byte {
	dst = append(append(dst, opening...), marker)
	dst = appendDigits(dst, uint64(run.Topic), topicDigits)
	dst = appendDigits(dst, uint64(run.Sent.Microseconds()), sentDigits)
	dst = appendDigits(dst, uint64(number), numberDigits)
	return append(dst, f.tail...)
}

// Scan adds the events in message to runs, and checks every byte of their
// padding. It also returns how much of message it is done with, which is less
// than all only where the last event is cut short.
func (f Format) Scan(runs []Run, message []byte) ([]Run, int, error) {
	if len(message) < fewestRemembered*f.Size() || len(message) > largestRemembered {
		return f.scan(runs, message)
	}
	m, _ := f.memos.Get().(*memo)
	defer f.memos.Put(m)
	known := m.recall(f, message)
	for _, run := range known.runs {
		runs = extend(runs, run)
	}
	return runs, known.done, known.err
}

func (f Format) scan(runs []Run, message []byte) ([]Run, int, error) {
	size := headerSize + len(f.tail)
	var previous [numberAt]byte
	var run Run
	for done := 0; ; {
		skip := bytes.IndexByte(message[done:], marker)
		if skip < 0 {
			return extend(runs, run), len(message), nil
		}
		done += skip
		if len(message)-done < size {
			return extend(runs, run), done, nil
		}
		data := message[done : done+size]
		done += size
		if !bytes.Equal(data[headerSize:], f.tail) {
			return runs, done, fmt.Errorf("an event was altered: %.80q", data)
		}
		header, number := [numberAt]byte(data), eightDigits(data[numberAt:])
		if header == previous && number == run.End() {
			run.Count++
			continue
		}
		runs, previous = extend(runs, run), header
		run = Run{First: number, Count: 1}
		run.Topic, run.Sent = topicAndTime(&header)
	}
}

// extend adds run to runs, as part of the last one where it continues it.
func extend(runs []Run, run Run) []Run {
	if run.Count == 0 {
		return runs
	}
	if n := len(runs); n > 0 {
		if last := &runs[n-1]; last.Topic == run.Topic && last.Sent == run.Sent && last.End() == run.First {
			last.Count += run.Count
			return runs
		}
	}
	return append(runs, run)
}

func topicAndTime(header *[numberAt]byte) (int, time.Duration) {
	// The fifteen digits are read as two groups of eight that share one.
	const sentBits = 4 * sentDigits
	digits := uint64(eightDigits(header[1:]))<<28 | uint64(eightDigits(header[8:]))
	return int(digits >> sentBits), time.Duration(digits&(1<<sentBits-1)) * time.Microsecond
}

func appendDigits(dst []byte, value uint64, digits int) []byte {
	for shift := 4 * (digits - 1); shift >= 0; shift -= 4 {
		dst = append(dst, 'a'+byte(value>>shift&0xf))
	}
	return dst
}

// eightDigits decodes all eight at once, joining neighbours in three steps.
func eightDigits(text []byte) uint32 {
	v := binary.BigEndian.Uint64(text) - 0x6161616161616161
	v = (v | v>>4) & 0x00ff00ff00ff00ff
	v = (v | v>>8) & 0x0000ffff0000ffff
	return uint32(v | v>>16)
}

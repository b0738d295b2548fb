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
//
// A record has further members, which follow from its number:
//
//	{"v":"~TTTTTSSSSSSSSSSNNNNNNNN","lat":47.38,"lon":8.54,"pad":"xxxxxxxx"}
package event

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/loadtest/internal/memo"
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

// Remembering pays for a message of several events that fits the CPU's cache.
const (
	fewestRemembered  = 8 // events
	largestRemembered = 256 << 10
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
	tail    []byte // the padding and the closing
	members Members
	memo    *memo.Memo[scanned]
}

// Members appends the members of the record that has the given number, without braces.
type Members func(dst []byte, number uint32) []byte

type scanned struct {
	runs []Run
	done int
	err  error
}

// NewFormat returns the format of data that is size bytes long, at least MinSize.
// members may be nil. Otherwise size must also hold the longest record.
func NewFormat(size int, members Members) Format {
	return Format{tail: append(bytes.Repeat([]byte{'x'}, size-MinSize), closing...), members: members, memo: new(memo.Memo[scanned])}
}

// Size returns the size of an event's data.
func (f Format) Size() int { return len(opening) + headerSize + len(f.tail) }

// Append appends the data of the event in run that has the given number.
func (f Format) Append(dst []byte, run Run, number uint32) []byte {
	dst = append(append(dst, opening...), marker)
	dst = appendDigits(dst, uint64(run.Topic), topicDigits)
	dst = appendDigits(dst, uint64(run.Sent.Microseconds()), sentDigits)
	dst = appendDigits(dst, uint64(number), numberDigits)
	return f.appendTail(dst, number)
}

// appendTail appends all that follows an event's header.
func (f Format) appendTail(dst []byte, number uint32) []byte {
	start := len(dst)
	if f.members != nil {
		dst = append(f.members(append(dst, `",`...), number), `,"pad":"`...)
	}
	return append(dst, f.tail[len(dst)-start:]...)
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// isTail reports whether data is what follows the header of the event with that number.
func (f Format) isTail(data []byte, number uint32) bool {
	if f.members == nil {
		return bytes.Equal(data, f.tail)
	}
	want, _ := scratch.Get().(*[]byte)
	defer scratch.Put(want)
	*want = f.appendTail((*want)[:0], number)
	return bytes.Equal(data, *want)
}

// Scan adds the events in message to runs, and checks every byte that follows their
// headers. It also returns how much of message it is done with, which is less
// than all only where the last event is cut short.
func (f Format) Scan(runs []Run, message []byte) ([]Run, int, error) {
	if len(message) < fewestRemembered*f.Size() || len(message) > largestRemembered {
		return f.scan(runs, message)
	}
	var done int
	var err error
	f.memo.Use(message,
		func(s *scanned) { s.runs, s.done, s.err = f.scan(s.runs[:0], message) },
		func(s *scanned) {
			for _, run := range s.runs {
				runs = extend(runs, run)
			}
			done, err = s.done, s.err
		})
	return runs, done, err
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
		header, number := [numberAt]byte(data), eightDigits(data[numberAt:])
		if !f.isTail(data[headerSize:], number) {
			return runs, done, fmt.Errorf("an event was altered: %.80q", data)
		}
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

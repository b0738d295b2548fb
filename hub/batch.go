package hub

import (
	"bytes"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// A Message is one JSON object for a client: Text, then each of Runs, then End.
type Message struct {
	// Text is valid only during the call to Conn.Send.
	Text []byte
	// Runs are encoded events that many sessions share. Their bytes never
	// change, so a Conn may keep them for as long as it needs.
	Runs [][]byte
	End  string
	Size int // of all three

	Compress bool // it holds events, and their rule allows that
	Shared   bool // its Runs are slices of a log, which other readers are sent too
}

// batchBytes is how much one call to Conn.Send carries, unless one event is
// larger. It leaves room for the envelope of an events message.
const batchBytes = ackproto.MaxEventsMessage - 2*ackproto.MaxName

// A batch gathers one session's messages. A sweeper reuses it for all of them.
type batch struct {
	messages []Message
	text     []byte // messages are appended to it, and then added
	runs     [][]byte
	size     int
}

func (b *batch) reset() {
	clear(b.runs)
	*b = batch{messages: b.messages[:0], text: b.text[:0], runs: b.runs[:0]}
}

func (b *batch) room() int { return batchBytes - b.size }

// add takes b.text with one more message appended.
func (b *batch) add(text []byte) {
	message := text[len(b.text):]
	b.messages = append(b.messages, Message{Text: message, Size: len(message)})
	b.text = text
	b.size += len(message)
}

// addLines adds a message for each line.
func (b *batch) addLines(lines []byte) {
	for line := range bytes.Lines(lines) {
		b.add(append(b.text, line[:len(line)-1]...))
	}
}

// An eventsMessage collects runs of one topic's events into a batch.
type eventsMessage struct {
	*batch
	firstRun, firstSize int
	count               int
}

func (b *batch) beginEvents() eventsMessage {
	return eventsMessage{batch: b, firstRun: len(b.runs), firstSize: b.size}
}

// fits reports whether an event may be added. The first always may, so that
// large events are not starved by small ones.
func (m *eventsMessage) fits(event []byte) bool { return m.count == 0 || len(event) <= m.room() }

// addRun takes count events, each followed by a comma.
func (m *eventsMessage) addRun(run []byte, count int) {
	m.runs = append(m.runs, run)
	m.size += len(run)
	m.count += count
}

// end adds the message to the batch, unless it is empty.
func (m *eventsMessage) end(t *topic, shared bool) {
	if m.count == 0 {
		return
	}
	m.add(wirefmt.AppendEventsStart(m.text, t.name))
	runs := m.runs[m.firstRun:]
	last := &runs[len(runs)-1]
	*last = (*last)[:len(*last)-len(",")]
	m.size += len(wirefmt.EventsEnd) - len(",")
	message := &m.messages[len(m.messages)-1]
	message.Runs, message.End, message.Size = runs, wirefmt.EventsEnd, m.size-m.firstSize
	message.Compress, message.Shared = !t.rule.Uncompressed, shared
}

package wirefmt

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/spillway-gateway/spillway/ackproto"
)

// MaxBatchTopics bounds the publishes of one batch, and so its reply.
const MaxBatchTopics = 10_000

// An Entry is one item of a batch: the same events for each of some topics.
type Entry struct {
	Topics         []string
	IdempotencyKey string
	Events         []ackproto.Event
	Refusal        error // of the events; it concerns this entry alone
}

// ParseBatch reads a list of entries, whose events may share memory with body.
// Events count towards maxBytes once for each of their topics, so that a small
// batch cannot make more work than a large publish. Errors are as from ParseEvents.
func ParseBatch(body []byte, maxBytes int64) ([]Entry, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	p := batchParser{scanner: newScanner(body), text: body, maxBytes: maxBytes}
	defer p.release()
	err := checkUTF8(body)
	if err == nil {
		err = p.readList()
	}
	if _, worded := errors.AsType[*ackproto.Error](err); worded {
		return nil, err
	} else if err != nil && !errors.Is(err, ErrInvalidUTF8) {
		err = unreadable(body, err)
	}
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		return nil, ackproto.Errorf(ackproto.BadRequest, "line %d: %v", syntax.Line, syntax.Err)
	}
	return p.entries, err
}

type batchParser struct {
	*scanner
	text    []byte
	entries []Entry

	topics, events  int
	bytes, maxBytes int64
}

const batchForm = `the body is a list such as [{"topic":"a","events":[{"data":1}]},{"topics":["b","c"],"events":[...]}]`

func (p *batchParser) refuse(message string) error {
	return ackproto.Errorf(ackproto.BadRequest, "line %d: %s", lineAt(p.text, int(p.dec.InputOffset())), message)
}

// refuseValue refuses the next value for its kind, unless it is not even JSON.
func (p *batchParser) refuseValue(message string) error {
	if _, err := p.dec.ReadToken(); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return p.refuse(message)
}

func (p *batchParser) readList() error {
	if p.dec.PeekKind() != '[' {
		return p.refuseValue(batchForm)
	}
	if err := p.items(']', p.readEntry); err != nil {
		return err
	}
	if _, err := p.dec.ReadToken(); !errors.Is(err, io.EOF) {
		return p.refuse("there is more after the list: put every entry into one")
	}
	return nil
}

func (p *batchParser) readEntry() error {
	if p.dec.PeekKind() != '{' {
		return p.refuseValue(batchForm)
	}
	var e Entry
	var events []byte
	var named bool
	err := p.members(func(quoted []byte) (err error) {
		switch name := string(quoted); {
		case p.dec.PeekKind() == 'n':
			err = p.dec.SkipValue()
		case name == "topic" && !named:
			named, err = true, p.readTopic(&e)
		case name == "topics" && !named && p.dec.PeekKind() != '[':
			err = p.refuseValue(`"topics" must be a list`)
		case name == "topics" && !named:
			named, err = true, p.items(']', func() error { return p.readTopic(&e) })
		case name == "idempotency_key":
			e.IdempotencyKey, err = p.readText(`"idempotency_key"`)
		case name == "events" && events == nil:
			events, err = p.dec.ReadValue()
		default:
			err = p.refuse(fmt.Sprintf(`an entry has "topic" or "topics", "events" and perhaps "idempotency_key", each once; %.40q is not expected`, quoted))
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case !named:
		return p.refuse(`an entry needs "topic" or "topics"`)
	case len(e.Topics) == 0: // nobody to tell
		return nil
	}
	e.Events, e.Refusal = ParseEvents(events)
	p.entries = append(p.entries, e)
	p.events += len(e.Topics) * len(e.Events)
	if p.bytes += int64(len(e.Topics)) * int64(len(events)); p.events > ackproto.MaxEvents || p.bytes > p.maxBytes {
		return ackproto.Errorf(ackproto.TooBig, "a request may hold %d events and %d bytes (limits.message_bytes), counted once for each topic: split it", ackproto.MaxEvents, p.maxBytes)
	}
	return nil
}

func (p *batchParser) readTopic(e *Entry) error {
	if p.topics++; p.topics > MaxBatchTopics {
		return ackproto.Errorf(ackproto.TooBig, "a request may name %d topics: split it", MaxBatchTopics)
	}
	topic, err := p.readText("a topic")
	e.Topics = append(e.Topics, topic)
	return err
}

func (p *batchParser) readText(what string) (string, error) {
	if p.dec.PeekKind() != '"' {
		return "", p.refuseValue(what + " must be a string")
	}
	quoted, err := p.dec.ReadValue()
	if err != nil {
		return "", err
	}
	text, err := unquote(quoted)
	if err != nil {
		return "", p.refuse(what + " holds half of a surrogate pair")
	}
	return string(text), nil
}

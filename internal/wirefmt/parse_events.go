package wirefmt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/ackproto"
)

// ParseEvents reads the body of a publish: one event, an array of events or
// JSON Lines. It returns all of them or an *Error that names the cause and the
// line. Each event's Data is compact, and may share memory with body.
func ParseEvents(body []byte) ([]ackproto.Event, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	events, err := parseBody(body)
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		return nil, ackproto.Errorf(ackproto.BadRequest, "line %d: %v", syntax.Line, syntax.Err)
	}
	return events, err
}

// CheckEvents returns a program's events as ParseEvents would give them, or an
// *ackproto.Error. It does not change them.
func CheckEvents(events []ackproto.Event) ([]ackproto.Event, error) {
	if len(events) > ackproto.MaxEvents {
		return nil, ackproto.Errorf(ackproto.TooBig, "a request may hold %d events: split it", ackproto.MaxEvents)
	}
	checked := make([]ackproto.Event, len(events))
	for i, event := range events {
		var refusal *ackproto.Error
		if checked[i], refusal = checkEvent(event); refusal != nil {
			refusal.Message = fmt.Sprintf("event %d: %s", i+1, refusal.Message)
			return nil, refusal
		}
	}
	return checked, nil
}

func checkEvent(event ackproto.Event) (ackproto.Event, *ackproto.Error) {
	raw := rawEvent{isObject: true, data: bytes.Trim(event.Data, whiteSpace)}
	if event.Delete {
		raw.delete = jsontext.Value("true")
	} else if raw.data != nil && (!utf8.Valid(raw.data) || !raw.data.IsValid(lenient...)) {
		return event, &ackproto.Error{Code: ackproto.BadRequest, Message: `"data" must be one JSON value, in UTF-8`}
	}
	if event.Key != "" {
		var err error
		if raw.key, err = jsontext.AppendQuote(nil, event.Key); err != nil {
			return event, &ackproto.Error{Code: ackproto.BadRequest, Message: `"key" must be UTF-8`}
		}
	}
	return raw.event()
}

func parseBody(body []byte) ([]ackproto.Event, error) {
	if err := checkUTF8(body); err != nil {
		return nil, err
	}
	s := newScanner(body)
	defer s.release()
	list := eventList{text: body}
	for list.refusal == nil {
		var err error
		if s.dec.PeekKind() == '[' {
			err = list.readArray(s)
		} else {
			err = list.readOne(s)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, unreadable(body, err)
		}
	}
	return list.result()
}

// An eventList collects events, and the first reason to refuse them. Its
// methods return only errors of syntax.
type eventList struct {
	text    []byte
	events  []ackproto.Event
	refusal error
}

func (l *eventList) result() ([]ackproto.Event, error) {
	if l.refusal != nil {
		return nil, l.refusal
	}
	if len(l.events) == 0 {
		return nil, ackproto.Errorf(ackproto.BadRequest, `no events: send at least one, such as {"data":"hello"}`)
	}
	return l.events, nil
}

func (l *eventList) readArray(s *scanner) error {
	return s.items(']', func() error {
		if l.refusal != nil {
			return s.dec.SkipValue()
		}
		return l.readOne(s)
	})
}

func (l *eventList) readOne(s *scanner) error {
	var raw rawEvent
	start := s.dec.InputOffset()
	if err := raw.read(s); err != nil {
		return err
	}
	event, refusal := raw.event()
	if len(l.events) == ackproto.MaxEvents {
		refusal = &ackproto.Error{Code: ackproto.TooBig, Message: fmt.Sprintf("a request may hold %d events: split it", ackproto.MaxEvents)}
	}
	if refusal != nil {
		line := lineAt(l.text, int(s.dec.InputOffset()))
		refusal.Message = fmt.Sprintf("event %d (line %d): %s", len(l.events)+1, line, refusal.Message)
		l.refusal = refusal
		return nil
	}
	if len(l.events) == 0 { // the rest tend to be the size of the first
		size := int(s.dec.InputOffset() - start)
		l.events = slices.Grow(l.events, min((len(l.text)-int(start))/size, ackproto.MaxEvents))
	}
	l.events = append(l.events, event)
	return nil
}

// A rawEvent holds the members of an event as they were written.
type rawEvent struct {
	key, data, delete jsontext.Value
	isObject          bool
}

func (r *rawEvent) read(s *scanner) error {
	if r.isObject = s.dec.PeekKind() == '{'; !r.isObject {
		return s.dec.SkipValue()
	}
	return s.members(func(name []byte) error {
		value, err := s.dec.ReadValue()
		switch string(name) {
		case "key":
			r.key = value
		case "data":
			r.data = value
		case "delete":
			r.delete = value
		}
		return err
	})
}

func (r *rawEvent) event() (ackproto.Event, *ackproto.Error) {
	refuse := func(message string) (ackproto.Event, *ackproto.Error) {
		return ackproto.Event{}, &ackproto.Error{Code: ackproto.BadRequest, Message: message}
	}
	if !r.isObject {
		return refuse(`an event is an object, such as {"data":"hello"}`)
	}
	key, refusal := parseKey(r.key)
	if refusal != nil {
		return ackproto.Event{}, refusal
	}
	switch r.delete.Kind() {
	case 't':
		if key == "" {
			return refuse(`a delete needs a "key"`)
		}
		return ackproto.Event{Key: key, Delete: true}, nil
	case 0, 'f', 'n':
	default:
		return refuse(`"delete" must be true or false`)
	}
	if r.data == nil {
		return refuse(`"data" is missing: wrap the value as {"data":...}`)
	}
	if nestsBeyond(r.data, ackproto.MaxDepth) {
		return ackproto.Event{}, tooDeep()
	}
	return ackproto.Event{Key: key, Data: compact(r.data)}, nil
}

func parseKey(value jsontext.Value) (string, *ackproto.Error) {
	key := []byte(value)
	switch value.Kind() {
	case 0, 'n':
		return "", nil
	case '0':
	case '"':
		var err error
		if key, err = unquote(value); err != nil {
			return "", &ackproto.Error{Code: ackproto.BadRequest, Message: `"key" holds half of a surrogate pair`}
		}
	default:
		return "", &ackproto.Error{Code: ackproto.BadRequest, Message: `"key" must be a string or a number`}
	}
	if len(key) == 0 {
		return "", &ackproto.Error{Code: ackproto.BadRequest, Message: `"key" is empty: leave it out for an event without one`}
	}
	if len(key) > ackproto.MaxKey {
		return "", &ackproto.Error{Code: ackproto.TooBig, Message: fmt.Sprintf(`"key" has %d bytes; the limit is %d`, len(key), ackproto.MaxKey)}
	}
	return string(key), nil
}

// compact drops the white space between tokens and changes nothing else.
func compact(value jsontext.Value) []byte {
	if kind := value.Kind(); kind != '{' && kind != '[' {
		return value
	}
	for _, space := range []byte(whiteSpace) {
		if bytes.IndexByte(value, space) >= 0 {
			value = value.Clone()
			_ = value.Compact() // the value has been read, so it is valid
			break
		}
	}
	return value
}

package ackproto

import (
	"errors"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

const maxID = 256

// ParseClientMessage reads one message from a client. Its ID and its events'
// Data may share memory with text.
//
// The error is a *SyntaxError when text is no JSON object. Otherwise it is an
// *Error, and the message holds what could be read, so that the refusal can
// carry its ID and topic.
func ParseClientMessage(text []byte) (ClientMessage, error) {
	if err := checkUTF8(text); err != nil {
		return ClientMessage{}, err
	}
	p := messageParser{scanner: newScanner(text), list: eventList{text: text}}
	defer p.release()
	if p.dec.PeekKind() != '{' {
		return ClientMessage{}, &SyntaxError{Line: 1, Err: errors.New("a message must be a JSON object")}
	}
	if err := p.members(p.member); err != nil {
		return p.message, unreadable(text, err)
	}
	if _, err := p.dec.ReadToken(); !errors.Is(err, io.EOF) {
		return ClientMessage{}, &SyntaxError{Line: 1, Err: errors.New("a message must hold one JSON object only")}
	}
	if p.refusal == nil {
		p.refusal = p.finish()
	}
	return p.message, p.refusal
}

type messageParser struct {
	*scanner
	message ClientMessage
	list    eventList
	refusal error // the first
}

func (p *messageParser) member(name []byte) error {
	switch kind := p.dec.PeekKind(); {
	case string(name) == "events" && kind == '[':
		return p.list.readArray(p.scanner)
	case string(name) == "since" && kind == '{':
		p.message.Since = new(Position)
		return p.members(p.sinceMember)
	}
	value, err := p.dec.ReadValue()
	if err != nil || value.Kind() == 'n' {
		return err
	}
	switch m := &p.message; string(name) {
	case "op":
		m.Op = Op(p.text("op", value))
	case "topic":
		m.Topic = p.text("topic", value)
	case "token":
		m.Token = p.text("token", value)
	case "consumer":
		m.Consumer = p.text("consumer", value)
	case "idempotency_key":
		m.IdempotencyKey = p.text("idempotency_key", value)
	case "seq":
		m.Seq = p.number("seq", value)
	case "id":
		if kind := value.Kind(); p.require(len(value) <= maxID && (kind == '0' || kind == '"'), "id", "a number, or a string of up to 256 bytes") {
			m.ID = []byte(value)
		}
	case "ack":
		if p.require(value.Kind() == 't' || value.Kind() == 'f', "ack", "true or false") {
			m.Ack = new(value.Kind() == 't')
		}
	case "events":
		p.require(false, "events", "an array")
	case "since":
		p.require(false, "since", `an object, such as {"epoch":"k3f","seq":41}`)
	}
	return nil
}

func (p *messageParser) sinceMember(name []byte) error {
	value, err := p.dec.ReadValue()
	if err != nil || value.Kind() == 'n' {
		return err
	}
	switch string(name) {
	case "epoch":
		p.message.Since.Epoch = p.text("since.epoch", value)
	case "seq":
		p.message.Since.Seq = p.number("since.seq", value)
	}
	return nil
}

func (p *messageParser) finish() (err error) {
	switch m := &p.message; m.Op {
	case OpAuth:
		return nil
	case OpSubscribe, OpUnsubscribe, OpAck:
		return CheckTopic(m.Topic)
	case OpPublish:
		if err := CheckTopic(m.Topic); err != nil {
			return err
		}
		m.Events, err = p.list.result()
		return err
	default:
		return Errorf(BadRequest, "unknown op %.40q: use auth, subscribe, unsubscribe, ack or publish", m.Op)
	}
}

func (p *messageParser) require(ok bool, name, want string) bool {
	if !ok && p.refusal == nil {
		p.refusal = Errorf(BadRequest, "%q must be %s", name, want)
	}
	return ok
}

func (p *messageParser) text(name string, value jsontext.Value) string {
	if !p.require(value.Kind() == '"', name, "a string") {
		return ""
	}
	text, err := unquote(value)
	p.require(err == nil, name, "whole Unicode characters")
	return string(text)
}

func (p *messageParser) number(name string, value jsontext.Value) uint64 {
	number, err := strconv.ParseUint(string(value), 10, 64)
	p.require(err == nil, name, "a whole number, 0 or more")
	return number
}

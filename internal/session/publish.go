package session

import (
	"bytes"
	"cmp"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

// publish never waits for its answer, so a held request does not keep the
// client's acks from being read.
func (s *Session) publish(m *ackproto.ClientMessage, err error, seen uint64) {
	if m.Errors != nil {
		seen = *m.Errors
	}
	line, behind := s.pipelineFor(m.Topic, seen)
	if err == nil && behind == nil {
		err = s.submit(m, line)
	}
	if behind != nil {
		s.refuse(m.ID, m.Topic, cmp.Or(err, behind))
	} else if err != nil {
		s.mu.Lock()
		s.failLocked(line, m.ID, m.Topic, err)
		s.mu.Unlock()
	}
	if err != nil { // one failure may have any number behind it, so those do not count
		s.CountMessage()
	}
}

// submit returns the refusal of a publish that is refused at once.
func (s *Session) submit(m *ackproto.ClientMessage, line *pipeline) (err error) {
	grant := s.grant.Load()
	request := hub.Request{Topic: m.Topic, Events: m.Events, Parsed: true, IdempotencyKey: m.IdempotencyKey, Pipeline: &line.Pipeline}
	if request.Scope, err = authorize(grant, (*auth.Grant).Publish, "publish", m.Topic); err != nil {
		return err
	}
	if grant != nil {
		request.Caller = grant.Subject()
	}
	outcome, answered := s.Hub.Publish(request, func() func(hub.Outcome) { return s.expectAnswer(m, line) })
	if answered && outcome.Err == nil {
		s.confirm(m.ID, outcome.Receipt)
	}
	return outcome.Err
}

// expectAnswer counts a publish as pending until the function that it returns
// is given the outcome.
func (s *Session) expectAnswer(m *ackproto.ClientMessage, line *pipeline) func(hub.Outcome) {
	id, topic, size := bytes.Clone(m.ID), m.Topic, 0
	for i := range m.Events {
		size += m.Events[i].Size()
	}
	count := func(sign int) {
		s.pending += sign
		s.pendingBytes += sign * size
		line.pending += sign
		s.filePipelineLocked(topic, line)
		s.noteLoadLocked()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	count(+1)
	return func(outcome hub.Outcome) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case outcome.Err == nil:
			s.confirm(id, outcome.Receipt)
		case line.broken:
			s.refuseLocked(id, topic, outcome.Err)
		default:
			s.failLocked(line, id, topic, outcome.Err)
			line.broken = true
		}
		s.stuck = false
		count(-1)
	}
}

func (s *Session) confirm(id []byte, receipt ackproto.Receipt) {
	var buffer [128]byte
	s.Hub.Reply(wirefmt.AppendPublished(buffer[:0], id, receipt))
}

func (s *Session) refuse(id []byte, topic string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuseLocked(id, topic, err)
}

// refuseLocked sends every error, and so numbers them in the order that the
// client reads them.
func (s *Session) refuseLocked(id []byte, topic string, err error) {
	s.errors++
	s.Hub.Reply(wirefmt.AppendError(nil, id, topic, ackproto.AsError(err)))
}

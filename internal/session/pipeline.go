package session

import (
	"maps"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// A pipeline is a client's publishes to one topic. When one fails, so do all
// that were sent behind it, until the client shows that it has read the error.
// The hub fails those that it already has; the session refuses the rest.
type pipeline struct {
	hub.Pipeline
	pending int
	broken  bool // one failed in the hub, which now takes no more of them
	failure
}

// A failure is an error that the client may not have read yet.
type failure struct {
	number uint64 // among the session's errors; 0 for none
	code   ackproto.Code
}

// maxPipelines bounds the topics that are remembered one by one. A failure
// beyond them stands for every topic.
const maxPipelines = 2 * maxPending

// pipelines are guarded by the session's mutex.
type pipelines struct {
	errors   uint64               // messages sent
	cleared  uint64               // failures up to this number are forgotten
	byTopic  map[string]*pipeline // those with a pending publish or a failure
	anyTopic failure
	spare    *pipeline // for a topic that has none, so that most publishes allocate nothing
}

// SawErrors answers Duplex.ProbeErrors. It must not overlap Handle.
func (s *Session) SawErrors(count uint64) { s.seen = max(s.seen, count) }

// pipelineFor returns the pipeline for a publish whose sender had seen that many
// errors, or its refusal.
func (s *Session) pipelineFor(topic string, seen uint64) (*pipeline, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seen = min(seen, s.errors); seen > s.cleared {
		s.clearFailuresLocked(seen)
	}
	line := s.byTopic[topic]
	if line == nil {
		if s.spare == nil {
			s.spare = new(pipeline)
		}
		line = s.spare
	}
	for _, ahead := range [...]failure{line.failure, s.anyTopic} {
		if ahead.number > seen {
			return nil, ackproto.Errorf(ahead.code, "not published, because it was sent behind a publish that failed: send both again, in order")
		}
	}
	return line, nil
}

func (s *Session) clearFailuresLocked(seen uint64) {
	s.cleared = seen
	maps.DeleteFunc(s.byTopic, func(_ string, line *pipeline) bool {
		if line.number > seen {
			return false
		}
		line.failure = failure{}
		return line.broken || line.pending == 0
	})
}

// failLocked refuses a publish, and with it those behind it.
func (s *Session) failLocked(line *pipeline, id []byte, topic string, err error) {
	failed := failure{s.errors + 1, ackproto.AsError(err).Code}
	switch {
	case ackproto.CheckTopic(topic) != nil: // nothing can be published behind it
	case line.pending == 0 && len(s.byTopic) >= maxPipelines:
		s.anyTopic = failed
		s.duplex.ProbeErrors(failed.number)
	default:
		line.failure = failed
		s.filePipelineLocked(topic, line)
		s.duplex.ProbeErrors(failed.number)
	}
	s.refuseLocked(id, topic, err)
}

// filePipelineLocked keeps a pipeline under its topic for as long as it matters.
func (s *Session) filePipelineLocked(topic string, line *pipeline) {
	switch {
	case line.broken: // only clearFailuresLocked removes it, and it never returns
	case line.pending == 0 && line.number == 0:
		delete(s.byTopic, topic)
	default:
		if s.byTopic == nil {
			s.byTopic = make(map[string]*pipeline)
		}
		if s.byTopic[topic] = line; s.spare == line {
			s.spare = nil
		}
	}
}

package sse

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// kickedID is the last id of a stream that was kicked. EventSource returns with
// it, and is refused.
const kickedID = "kicked"

// encodeNamed turns any message but events into an event that is named by its op.
func (st *stream) encodeNamed(text []byte) []byte {
	var message ackproto.ServerMessage
	_ = json.Unmarshal(text, &message) // the hub wrote it
	if message.Op == ackproto.OpUnsubscribed {
		st.Stop(ackproto.CauseUnauthorized, "the topic may no longer be read")
	}
	out := fmt.Appendf(nil, "event: %s\n", message.Op)
	if message.Epoch != "" {
		st.epoch = message.Epoch
		// A client that resumes keeps its position until it has been told of any gap.
		if !st.resumed || message.Op != ackproto.OpSubscribed {
			out = fmt.Appendf(out, "id: %s:%d\n", message.Epoch, message.Seq)
		}
	}
	return fmt.Appendf(out, "data: %s\n\n", text)
}

func encodeClose(cause ackproto.Cause, detail string) []byte {
	out := []byte("event: close\n")
	if cause == ackproto.CauseKicked {
		out = append(out, "id: "+kickedID+"\n"...)
	}
	data, _ := json.Marshal(map[string]string{"cause": string(cause), "detail": detail}) // strings always encode
	return fmt.Appendf(out, "data: %s\n\n", data)
}

type sharedText struct {
	once sync.Once
	text []byte
}

// encodeEvents returns an unnamed message for each event, in bytes that never change.
func (s *Server) encodeEvents(message *hub.Message, epoch string) []byte {
	if !message.Shared {
		return encodeRuns(message, epoch)
	}
	shared := s.texts.Of(message)
	shared.once.Do(func() { shared.text = encodeRuns(message, epoch) })
	return shared.text
}

func encodeRuns(message *hub.Message, epoch string) []byte {
	const seqAt = len(`{"seq":`)
	out := make([]byte, 0, message.Size*5/4)
	for _, run := range message.Runs {
		for len(run) > 0 {
			event := run[:objectSize(run)]
			run = bytes.TrimPrefix(run[len(event):], []byte(","))
			seq, _, _ := bytes.Cut(event[seqAt:], []byte(","))
			out = append(append(append(append(out, "id: "...), epoch...), ':'), seq...)
			out = append(appendLine(append(out, "\ndata: "...), event), "\n\n"...)
		}
	}
	return out
}

// objectSize returns the size of the valid JSON object at the start of text.
func objectSize(text []byte) int {
	depth := 0
	for i := 0; ; i++ {
		switch text[i] {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
}

// appendLine keeps JSON to one line, since a break would start a field of the
// publisher's choosing. In JSON, a break can only be white space.
func appendLine(dst, text []byte) []byte {
	if bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\n"), nil), []byte("\r"), nil)
	}
	return append(dst, text...)
}

package socket

import (
	"fmt"
	"unicode/utf8"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/link"
	"github.com/spillway-gateway/spillway/internal/session"
)

// A proxy can take a large message at once, and pass it on over minutes in which
// its reader has nothing to ack. Such a message therefore goes in parts, each
// followed by a probe whose echo restarts the socket's timeouts.
const (
	usualPart = 16 << 10
	slowPart  = 4 << 10 // for a client that has timed out before
)

// addSplit sends the parts as messages of their own to a client that will join
// them, since a browser shows its page nothing of fragments. Any other gets
// fragments, which stay uncompressed for the sake of Safari.
func (c *conn) addSplit(out *link.Batch, message *hub.Message) {
	parts := split(message, min(usualPart, int(c.splitAbove)))
	if c.takesParts {
		header := fmt.Appendf(nil, `{"op":%q,"count":%d}`, ackproto.OpParts, len(parts))
		addFrame(out, final|opText, &hub.Message{Text: header, Size: len(header)})
	}
	for i := range parts {
		switch part := &parts[i]; {
		case c.takesParts:
			addMessage(out, part, c.deflate(part))
		case len(parts) == 1:
			addFrame(out, final|opText, part)
		case i == 0:
			addFrame(out, opText, part)
		case i < len(parts)-1:
			addFrame(out, opContinuation, part)
		default:
			addFrame(out, final|opContinuation, part)
		}
		out.Text = c.appendProbe(out.Text, probePart, uint64(session.Now()))
	}
}

// split cuts a message between characters, into parts with about size bytes of its runs.
func split(message *hub.Message, size int) []hub.Message {
	parts := []hub.Message{{Text: message.Text, Size: len(message.Text), Compress: message.Compress, Shared: message.Shared}}
	last := &parts[0]
	for _, run := range message.Runs {
		for len(run) > 0 {
			if last.Size >= size {
				parts = append(parts, hub.Message{Compress: message.Compress, Shared: message.Shared})
				last = &parts[len(parts)-1]
			}
			cut := min(len(run), size-last.Size)
			for cut < len(run) && !utf8.RuneStart(run[cut]) {
				cut++
			}
			last.Runs, last.Size, run = append(last.Runs, run[:cut]), last.Size+cut, run[cut:]
		}
	}
	last.End, last.Size = message.End, last.Size+len(message.End)
	return parts
}

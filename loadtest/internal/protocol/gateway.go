package protocol

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/internal/ws"
)

// Gateway is Spillway's protocol, with acks on.
type Gateway struct{}

// Path implements Protocol.
func (Gateway) Path() string { return "/v1/ws" }

// Greet implements Protocol.
func (Gateway) Greet(out *ws.Frames, token string) {
	if token != "" {
		out.Text(fmt.Appendf(nil, `{"op":"auth","token":%q}`, token))
	}
}

// Subscribe implements Protocol.
func (Gateway) Subscribe(out *ws.Frames, _ int, topic string, since *ackproto.Position) {
	message := appendAll(nil, `{"op":"subscribe","topic":"`, topic, `"`)
	if since != nil {
		message = fmt.Appendf(message, `,"since":{"epoch":%q,"seq":%d}`, since.Epoch, since.Seq)
	}
	out.Text(append(message, '}'))
}

// AppendPublish implements Protocol.
func (g Gateway) AppendPublish(dst []byte, batch Batch) []byte {
	dst = appendNumber(append(dst, `{"op":"publish","id":`...), batch.End())
	dst = appendAll(dst, `,"topic":"`, batch.Name, `","events":[`)
	return append(g.appendEvents(dst, batch, ","), "]}"...)
}

// AppendPost implements Poster.
func (g Gateway) AppendPost(dst []byte, batch Batch) (body []byte, path string) {
	return g.appendEvents(dst, batch, "\n"), "/v1/topics/" + batch.Name
}

func (Gateway) appendEvents(dst []byte, batch Batch, separator string) []byte {
	return batch.appendEach(dst, separator, func(dst []byte, number uint32) []byte {
		dst = append(dst, '{')
		if batch.Keys > 0 {
			dst = append(appendNumber(append(dst, `"key":"k`...), number%uint32(batch.Keys)), `",`...)
		}
		return append(batch.appendData(append(dst, `"data":`...), number), '}')
	})
}

// Inspect implements Protocol. It knows the frequent messages by their start.
func (g Gateway) Inspect(message []byte, replies *ws.Frames) (Meaning, error) {
	const ackRequest = `{"op":"ack_request"`
	switch {
	case hasPrefix(message, `{"op":"events"`):
		return Meaning{Events: true}, nil
	case hasPrefix(message, `{"op":"published"`):
		return Meaning{}, nil
	case hasPrefix(message, ackRequest):
		var ack [128]byte
		replies.Text(append(append(ack[:0], `{"op":"ack"`...), message[len(ackRequest):]...))
		return Meaning{}, nil
	}
	return g.inspectRare(message)
}

func (Gateway) inspectRare(message []byte) (Meaning, error) {
	field := func(name string) string { return gjson.GetBytes(message, name).Str }
	switch ackproto.Op(field("op")) {
	case ackproto.OpSubscribed:
		return Meaning{Start: &Start{Topic: field("topic"), Epoch: field("epoch"), Policy: ackproto.Policy(field("policy"))}}, nil
	case ackproto.OpSynced:
		return Meaning{Confirmed: 1}, nil
	case ackproto.OpGap:
		if reason := field("reason"); reason != ackproto.GapExpired {
			return Meaning{Reset: reason == ackproto.GapReset}, nil
		}
	case ackproto.OpError, ackproto.OpUnsubscribed:
	default:
		return Meaning{}, nil
	}
	return Meaning{}, fmt.Errorf("the gateway sent %s", message)
}

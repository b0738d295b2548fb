package acceptance

import (
	"net/http"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// Each request holds a good event before the bad one, and neither may be published.
func TestABadRequestNamesItsCauseAndPublishesNothing(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {message_bytes: 8KiB, event_bytes: 1KiB}`)
	reader := gateway.Subscribe("t")
	quoted := func(size int) string { return `"` + strings.Repeat("x", size) + `"` }
	for _, c := range []struct {
		name, event string
		code        ackproto.Code
		detail      string
		closeCode   int // on a socket, where the message cannot be answered
	}{
		{"malformed JSON", `{"data":}`, ackproto.BadRequest, "malformed JSON", 4400},
		{"invalid UTF-8", "{\"data\":\"\xff\"}", ackproto.BadRequest, "invalid UTF-8", 1007},
		{"oversized body", `{"data":` + quoted(9000) + `}`, ackproto.TooBig, "limits.message_bytes", 1009},
		{"missing data", `{"key":"a"}`, ackproto.BadRequest, `"data" is missing`, 0},
		{"not an object", `7`, ackproto.BadRequest, "an event is an object", 0},
		{"oversized event", `{"data":` + quoted(2000) + `}`, ackproto.TooBig, "limits.event_bytes", 0},
		{"oversized key", `{"data":1,"key":` + quoted(1025) + `}`, ackproto.TooBig, `"key"`, 0},
		{"deep nesting", `{"data":` + strings.Repeat("[", 129) + strings.Repeat("]", 129) + `}`, ackproto.TooBig, "nests", 0},
	} {
		t.Log(c.name)
		events := `[{"data":"good"},` + c.event + `]`
		wantRefusal(t, gateway.Do(http.MethodPost, "/v1/topics/t", []byte(events), nil), c.code, c.detail)

		socket := gateway.Connect()
		socket.Send(`{"op":"publish","id":"mine","topic":"t","events":` + events + `}`)
		if c.closeCode != 0 {
			if end, _ := socket.Closed(); end.Code != c.closeCode || !strings.Contains(end.Reason, c.detail) {
				t.Errorf("closed with %d %q, want %d and %q", end.Code, end.Reason, c.closeCode, c.detail)
			}
			continue
		}
		if m := socket.Expect(ackproto.OpError); m.Code != c.code || !strings.Contains(m.Message, c.detail) || string(m.ID) != `"mine"` {
			t.Errorf("the socket got %s %q for the id %s", m.Code, m.Message, m.ID)
		}
		socket.Barrier() // it is still open
	}
	gateway.Publish("t", 1)
	wantData(t, reader.Take(1), "1")
}

func TestABadMessageIsRefusedAndTheSocketStaysOpen(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `topics: [{match: t, policy: disconnect}, {match: jobs, policy: wait}]`)
	reader := gateway.Subscribe("t")
	reader.Synced()
	for _, c := range []struct {
		message string
		code    ackproto.Code
		detail  string
	}{
		{`{"op":"shout","topic":"t","events":[{"data":1}]}`, ackproto.BadRequest, `unknown op "shout"`},
		{`{}`, ackproto.BadRequest, "unknown op"},
		{`{"op":"publish","topic":"t"}`, ackproto.BadRequest, "no events"},
		{`{"op":"subscribe"}`, ackproto.BadRequest, "topic is missing"},
		{`{"op":"subscribe","topic":"a\"b"}`, ackproto.BadRequest, "letters, digits"},
		{`{"op":"subscribe","topic":"t"}`, ackproto.AlreadySubscribed, `"t"`},
		{`{"op":"subscribe","topic":"other"}`, ackproto.UnknownTopic, `"other"`},
		{`{"op":"subscribe","topic":"jobs","ack":false}`, ackproto.BadRequest, "needs acks"},
		{`{"op":"subscribe","topic":"jobs","since":{"seq":3}}`, ackproto.BadRequest, "epoch"},
		{`{"op":"ack","topic":"t","seq":-1}`, ackproto.BadRequest, "whole number"},
	} {
		reader.Send(c.message)
		wantRefusal(t, nextRefusal(reader.Socket), c.code, c.detail)
	}
	reader.Send(`{"op":"ack","topic":"t","seq":99,"novel":[1]}`)
	gateway.Publish("t", 2)
	wantData(t, reader.Take(1), "2")
}

func TestAMessageThatIsNoObjectIsAProtocolError(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	for _, message := range []string{``, `[]`, `hello`, `{"op":"ack"} {}`} {
		socket := gateway.Connect()
		socket.Send(message)
		wantClose(t, socket, ackproto.CauseProtocolError, "JSON")
	}
}

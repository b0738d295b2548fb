package acceptance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

var greeting = publishMessage(1, `"grüß 🌍"`)

func TestTheHandshakeFollowsRFC6455(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	offers := "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Extensions: x-unknown\r\nSec-WebSocket-Protocol: chat\r\n\r\n"
	// The first message comes in the same packet.
	socket, status, header := dialRaw(t, gateway, handshakeStart+handshakeKey+offers+frame(final|opText, greeting))
	if status != http.StatusSwitchingProtocols || header.Get("Sec-WebSocket-Accept") != "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" ||
		header.Get("Sec-WebSocket-Extensions")+header.Get("Sec-WebSocket-Protocol") != "" {
		t.Errorf("got %d %v", status, header)
	}
	socket.expect(opText, `"published"`)

	if _, status, header := dialRaw(t, gateway, strings.Replace(handshake, "13", "8", 1)); status/100 != 4 || header.Get("Sec-WebSocket-Version") != "13" {
		t.Errorf("an old version got %d %v", status, header)
	}
	for _, left := range []string{handshakeKey, "Upgrade: websocket\r\n", "Connection: Upgrade\r\n"} {
		if _, status, _ := dialRaw(t, gateway, strings.Replace(handshake, left, "", 1)); status/100 != 4 {
			t.Errorf("without %q, got %d", left, status)
		}
	}
}

func TestFragmentsAreJoined(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	reader := gateway.Subscribe("t")
	socket := openRaw(t, gateway)
	arrived := func() {
		t.Helper()
		socket.expect(opText, `"published"`)
		if got := string(reader.Take(1)[0].Data); got != `"grüß 🌍"` {
			t.Fatalf("received %s", got)
		}
	}

	// At every byte, so also inside characters and with empty fragments.
	for at := range len(greeting) + 1 {
		socket.write(frame(opText, greeting[:at]), frame(opContinuation, ""), frame(final|opContinuation, greeting[at:]))
		arrived()
	}

	// A ping between fragments is answered before the message is complete.
	socket.write(frame(opText, greeting[:9]), frame(final|opPong, "unasked"), frame(final|opPing, "between"))
	socket.expect(opPong, "between")
	socket.write(frame(final|opContinuation, greeting[9:]))
	arrived()

	whole := frame(final|opText, greeting)
	for i := range len(whole) {
		socket.write(whole[i : i+1])
	}
	arrived()
}

func TestFramesOfEveryLengthEncodingPassBothWays(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	socket := openRaw(t, gateway)
	socket.write(frame(final|opText, `{"op":"subscribe","topic":"t","ack":false}`))
	socket.expect(opText, `"subscribed"`)
	socket.expect(opText, `"synced"`)
	publisher := openRaw(t, gateway)
	for _, boundary := range []int{126, 1 << 16} {
		for size := boundary - 100; size < boundary; size++ { // the envelopes carry each way across it
			data := `"` + strings.Repeat("x", size) + `"`
			publisher.write(frame(final|opText, publishMessage(1, data)))
			publisher.expect(opText, `"published"`)
			socket.expect(opText, data)
		}
	}
	for size := range 126 {
		payload := strings.Repeat("\xfe", size)
		if socket.write(frame(final|opPing, payload)); socket.expect(opPong, "") != payload {
			t.Fatalf("the pong differs from the ping of %d bytes", size)
		}
	}
}

func TestBreachesOfRFC6455FailTheConnection(t *testing.T) {
	t.Parallel()
	type breach struct {
		frames string
		code   uint16
	}
	withText := func(text string) string { return frame(final|opText, publishMessage(1, `"`+text+`"`)) }
	breaches := map[string]breach{
		"an unmasked frame":            {string([]byte{final | opText, byte(len(greeting))}) + greeting, 1002},
		"an unmasked ping":             {string([]byte{final | opPing, 0}), 1002},
		"a length with its top bit":    {"\x81\xff\x80\x00\x00\x00\x00\x00\x00\x01maskx", 1002},
		"a continuation of nothing":    {frame(final|opContinuation, greeting), 1002},
		"a message inside another":     {frame(opText, greeting[:9]) + frame(final|opText, greeting[9:]), 1002},
		"a fragmented ping":            {frame(opPing, "a") + frame(final|opContinuation, "b"), 1002},
		"a ping of 126 bytes":          {frame(final|opPing, strings.Repeat("x", 126)), 1002},
		"a close of one byte":          {frame(final|opClose, "\x03"), 1002},
		"a close reason not in UTF-8":  {closeFrame(1000, "\xff"), 1007},
		"a stray continuation byte":    {withText("\x80"), 1007},
		"an overlong character":        {withText("\xc0\xaf"), 1007},
		"an encoded surrogate":         {withText("\xed\xa0\x80"), 1007},
		"a character beyond Unicode":   {withText("\xf4\x90\x80\x80"), 1007},
		"an end inside a character":    {frame(opText, greeting) + frame(final|opContinuation, "\xe2\x82"), 1007},
		"a binary message":             {frame(final|opBinary, greeting), 4400},
		"a reserved bit in a fragment": {frame(opText, greeting[:9]) + frame(final|0x40|opContinuation, greeting[9:]), 1002},
	}
	for bits := byte(1); bits < 8; bits++ {
		breaches[fmt.Sprint("the reserved bits ", bits)] = breach{frame(final|bits<<4|opText, greeting), 1002}
	}
	for _, op := range []byte{3, 4, 5, 6, 7, 0xB, 0xC, 0xD, 0xE, 0xF} {
		breaches[fmt.Sprint("the opcode ", op)] = breach{frame(final|op, ""), 1002}
	}
	for _, code := range []uint16{0, 999, 1004, 1005, 1006, 1015, 1016, 2999, 5000, 65535} {
		breaches[fmt.Sprint("the close code ", code)] = breach{closeFrame(code, ""), 1002}
	}

	gateway := harness.Start(t, "")
	for name, b := range breaches {
		t.Run(name, func(t *testing.T) {
			socket := openRaw(t, gateway)
			socket.write(b.frames, frame(final|opText, greeting))
			if code := socket.closeCode(); code != b.code {
				t.Errorf("closed with %d, want %d", code, b.code)
			}
			if b.code == 4400 { // not a fault of the framing, so the gateway waits for the answer
				socket.write(closeFrame(b.code, ""))
			}
			socket.expectEnd()
		})
	}
	gateway.AwaitMetric(0, "gateway_connections")
	wantDisconnects(t, gateway, causes{ackproto.CauseProtocolError: len(breaches)})
	gateway.AwaitMetric(0, "gateway_published_total")
}

func TestACloseIsEchoedAndEndsTheConnection(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	closes := map[uint16]string{0: frame(final|opClose, ""), 1002: frame(opText, greeting) + closeFrame(1002, "between fragments")}
	for _, code := range []uint16{1000, 1001, 1003, 1007, 1011, 3000, 4999} {
		closes[code] = closeFrame(code, strings.Repeat("x", 123))
	}
	for code, frames := range closes {
		socket := openRaw(t, gateway)
		socket.write(frames, frame(final|opText, greeting))
		if got := socket.closeCode(); got != code {
			t.Errorf("the close %d was answered with %d", code, got)
		}
		socket.expectEnd()
	}
	gateway.AwaitMetric(0, "gateway_connections")
	wantDisconnects(t, gateway, causes{ackproto.CauseClientClosed: len(closes)})
	gateway.AwaitMetric(0, "gateway_published_total")
}

// Each has sent a whole JSON object, but not a whole message.
var unfinished = []string{
	frame(opText, greeting),
	frame(final|opText, greeting+"  ")[:6+len(greeting)],
	frame(opText, greeting) + "\x80",
}

func TestAMessageCutOffByEOFIsNotPublished(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	for _, frames := range unfinished {
		socket := openRaw(t, gateway)
		socket.write(frames)
		require(t, socket.conn.CloseWrite())
		socket.expectEnd()
	}
	wantDisconnects(t, gateway, causes{ackproto.CauseRemoteEOF: len(unfinished)})
	gateway.AwaitMetric(0, "gateway_published_total")
}

func TestAStallInMidFrameTimesOut(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {ping_interval: 100ms, ping_timeout: 100ms}`)
	for _, frames := range unfinished {
		socket := openRaw(t, gateway)
		socket.write(frames)
		op, payload := socket.read()
		for op != opClose {
			op, payload = socket.read()
		}
		if payload != "\x0f\xa5ping_timeout" { // 4005
			t.Errorf("closed with %q", payload)
		}
		socket.expectEnd()
	}
	wantDisconnects(t, gateway, causes{ackproto.CausePingTimeout: len(unfinished)})
	gateway.AwaitMetric(0, "gateway_published_total")
}

func TestAStallInMidFrameCannotOutlastAKick(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	socket := openRaw(t, gateway)
	socket.write(frame(final|opPing, ""), unfinished[1])
	socket.expect(opPong, "")
	gateway.Kick(gateway.Connections()[0].ID)
	if code := socket.closeCode(); code != 4003 {
		t.Errorf("closed with %d", code)
	}
	socket.expectEnd()
}

// The sockets are read in turn, so writes to them keep blocking in mid-frame while
// the client's pings arrive and the gateway's own are due.
func TestPingsNeverCorruptAFrameDuringFanOut(t *testing.T) {
	t.Parallel()
	const batches, batch = 40, 100
	gateway := harness.Start(t, `limits: {ping_interval: 2ms, message_rate: 1000000}`)
	readers := make([]*pingingReader, 4)
	for i := range readers {
		readers[i] = &pingingReader{rawSocket: openRaw(t, gateway)}
		require(t, readers[i].conn.SetReadBuffer(128<<10))
		readers[i].write(frame(final|opText, `{"op":"subscribe","topic":"t","ack":false}`))
	}
	gateway.Await("the subscriptions", func() bool { return gateway.Topic("t").Subscribers == len(readers) })

	values := slices.Repeat([]any{strings.Repeat("é", 400)}, batch)
	for round := range batches {
		gateway.Publish("t", values...)
		for _, r := range readers {
			r.readTo(round / 10 * 10 * batch) // so most of ten batches pile up
		}
	}
	for _, r := range readers {
		r.readTo(batches * batch)
		for r.pongs < r.pings {
			r.readFrame()
		}
	}
	wantDisconnects(t, gateway, nil)
}

// A pingingReader pings at each step, and checks that events and pongs come in order.
type pingingReader struct {
	*rawSocket
	events, pings, pongs int
}

func (r *pingingReader) readTo(events int) {
	for {
		r.write(frame(final|opPing, fmt.Sprint(r.pings)))
		if r.pings++; r.events >= events {
			return
		}
		for before := r.events; r.events == before; {
			r.readFrame()
		}
	}
}

func (r *pingingReader) readFrame() {
	switch op, payload := r.read(); op {
	case opPing:
		r.write(frame(final|opPong, payload))
	case opPong:
		if payload != fmt.Sprint(r.pongs) {
			r.t.Fatalf("the pong %q came in the place of %d", payload, r.pongs)
		}
		r.pongs++
	default:
		var message ackproto.ServerMessage
		require(r.t, json.Unmarshal([]byte(payload), &message))
		for _, event := range message.Events {
			if r.events++; event.Seq != uint64(r.events) || string(event.Data) != `"`+strings.Repeat("é", 400)+`"` {
				r.t.Fatalf("the event in the place of %d is damaged", r.events)
			}
		}
	}
}

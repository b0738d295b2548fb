package acceptance

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

const (
	offerDeflate = "Sec-WebSocket-Extensions: permessage-deflate\r\n"
	syncFlush    = "\x00\x00\xff\xff"
)

func deflate(t *testing.T, text string) string {
	t.Helper()
	var out bytes.Buffer
	writer, err := flate.NewWriter(&out, flate.BestSpeed)
	require(t, err)
	_, err = io.WriteString(writer, text)
	require(t, err)
	require(t, writer.Flush())
	return strings.TrimSuffix(out.String(), syncFlush)
}

// inflate starts afresh, so a message that refers to an earlier one fails.
func inflate(t *testing.T, payload string) string {
	t.Helper()
	text, err := io.ReadAll(flate.NewReader(strings.NewReader(payload + syncFlush + "\x01" + syncFlush)))
	require(t, err)
	return string(text)
}

func vehicles(count int) (events []any) {
	for i := range count {
		events = append(events, harness.Keyed(fmt.Sprint("bus-", i), map[string]any{"route": i % 7, "status": "IN_TRANSIT_TO", "lat": 40.7, "lon": -74}))
	}
	return events
}

func TestEveryFormOfOfferGetsTheAnswerOfRFC7692(t *testing.T) {
	t.Parallel()
	const name, accepted = "permessage-deflate", "permessage-deflate; server_no_context_takeover; client_no_context_takeover"
	answers := map[string]string{
		name:                                  accepted,
		name + "; client_max_window_bits":     accepted,
		name + ";client_max_window_bits=9":    accepted,
		name + "; server_no_context_takeover": accepted,
		name + "; client_no_context_takeover": accepted,
		name + `; server_max_window_bits="10"; client_max_window_bits`:           accepted + "; server_max_window_bits=10",
		"x-webkit-deflate-frame, " + name + "; novel, " + name:                   accepted,
		name + "; server_max_window_bits=7\r\nSec-WebSocket-Extensions: " + name: accepted,
	}
	for bits := 8; bits <= 15; bits++ {
		answers[fmt.Sprint(name, "; server_max_window_bits=", bits)] = fmt.Sprint(accepted, "; server_max_window_bits=", bits)
	}
	for _, bad := range []string{
		"novel", "server_max_window_bits", "server_max_window_bits=16", "server_max_window_bits=09", "client_max_window_bits=7",
		"client_max_window_bits=", "server_no_context_takeover=1", "client_max_window_bits; client_max_window_bits", "",
	} {
		answers[name+"; "+bad] = ""
	}
	for agent, answer := range map[string]string{
		"(Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/15.1 Safari/605.1.15":      "",
		"(iPhone; CPU iPhone OS 15_3_1 like Mac OS X) AppleWebKit/605.1.15 CriOS/98.0 Safari/604.1":  "",
		"(Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/15.4 Safari/605.1.15":      accepted,
		"(Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 Chrome/151.0.0.0 Safari/537.36 (15)": accepted,
	} {
		answers[name+"\r\nUser-Agent: Mozilla/5.0 "+agent] = answer
	}

	gateway := harness.Start(t, "")
	for offer, answer := range answers {
		socket, header := openRawWith(t, gateway, "", "Sec-WebSocket-Extensions: "+offer+"\r\n")
		if got := header.Get("Sec-WebSocket-Extensions"); got != answer {
			t.Errorf("%q was answered with %q, want %q", offer, got, answer)
		}
		socket.subscribe("t")
		gateway.Publish("t", vehicles(20)...)
		first, payload := socket.readAny()
		if first&compressed != 0 {
			payload = inflate(t, payload)
		}
		if (first&compressed != 0) != (answer != "") || first&final == 0 || !strings.Contains(payload, `"key":"bus-19"`) {
			t.Errorf("after %q came the frame %#x %.80q", offer, first, payload)
		}
	}
}

// The second half of the data repeats the first, from further back than the small window reaches.
func TestASmallWindowIsKeptTo(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	small, _ := openRawWith(t, gateway, "", "Sec-WebSocket-Extensions: permessage-deflate; server_max_window_bits=10\r\n")
	large, _ := openRawWith(t, gateway, "", offerDeflate)
	small.subscribe("t")
	large.subscribe("t")
	half := noise(1500)
	gateway.Publish("t", half+half)
	_, near := small.readAny()
	if _, far := large.readAny(); len(near) < len(far)*3/2 {
		t.Errorf("the message has %d bytes in the small window, and %d in the large", len(near), len(far))
	}
}

// noise is text that hardly compresses.
func noise(size int) string {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, size)
	for i := range text {
		text[i] = byte('^' + random.IntN(32))
	}
	return string(text)
}

func TestOnlyBatchesOfEventsThatTheRuleAllowsAreCompressed(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `topics: [{match: secret, policy: disconnect, compress: false}, {match: t, policy: disconnect}]`)
	socket, _ := openRawWith(t, gateway, "", offerDeflate)
	socket.subscribe("secret")
	socket.subscribe("t")
	gateway.Publish("secret", vehicles(100)...)
	socket.expect(opText, "bus-99")
	gateway.Publish("t", vehicles(1)...)
	socket.expect(opText, "bus-0")
	gateway.Publish("t", vehicles(100)...)
	if first, payload := socket.readAny(); first != final|compressed|opText || len(payload)*6 > len(inflate(t, payload)) {
		t.Errorf("a batch came as the frame %#x of %d bytes", first, len(payload))
	}
}

func TestAClientMayCompressWhatItSends(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	reader := gateway.Subscribe("t")
	socket, _ := openRawWith(t, gateway, "", offerDeflate)
	payload := deflate(t, greeting)
	stored := func(last byte) string {
		return string([]byte{last, byte(len(greeting)), 0, ^byte(len(greeting)), 0xff}) + greeting + "\x00"
	}
	messages := []string{
		frame(final|opText, greeting),
		frame(final|compressed|opText, payload),
		frame(final|compressed|opText, stored(0)), // section 7.2.3.3
		frame(final|compressed|opText, stored(1)), // section 7.2.3.4
	}
	for at := range len(payload) {
		messages = append(messages, frame(compressed|opText, payload[:at])+frame(final|opContinuation, payload[at:]))
	}
	socket.write(messages...)
	for range messages {
		socket.expect(opText, `"published"`)
		if got := string(reader.Take(1)[0].Data); got != `"grüß 🌍"` {
			t.Fatalf("received %s", got)
		}
	}
}

func TestBadCompressedMessagesFailTheConnection(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {message_bytes: 100000}`)
	for frames, code := range map[string]uint16{
		frame(final|compressed|opText, deflate(t, paddedPublish(100_001))): 1009,
		frame(final|compressed|opText, deflate(t, paddedPublish(20<<20))):  1009,
		frame(final|compressed|opText, "\x07 is no kind of block"):         1007,
		frame(final|compressed|opText, deflate(t, `{"op":"`+"\xff"+`"}`)):  1007,
		frame(final|compressed|opPing, ""):                                 1002,
		frame(compressed|opText, "") + frame(final|compressed, ""):         1002,
	} {
		socket, _ := openRawWith(t, gateway, "", offerDeflate)
		socket.write(frame(final|compressed|opText, deflate(t, paddedPublish(100_000))))
		socket.expect(opText, `"published"`)
		socket.write(frames)
		if got := socket.closeCode(); got != code {
			t.Errorf("%.20q closed with %d, want %d", frames, got, code)
		}
	}
}

func TestAWebSocketLibraryCompressesBothWays(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, "")
	for _, mode := range []websocket.CompressionMode{websocket.CompressionContextTakeover, websocket.CompressionNoContextTakeover} {
		ws, _, err := websocket.Dial(t.Context(), gateway.URL+"/v1/ws?topic=t&ack=false", &websocket.DialOptions{CompressionMode: mode}) //nolint:bodyclose // the library does
		require(t, err)
		ws.SetReadLimit(-1)
		for _, data := range []string{strings.Repeat("ab", 500), strings.Repeat("ab", 400_000), noise(600_000), strings.Repeat("ab", 500)} {
			require(t, ws.Write(t.Context(), websocket.MessageText, []byte(publishMessage(1, `"`+data+`"`))))
			var text []byte
			for !bytes.Contains(text, []byte(`"op":"`+ackproto.OpEvents)) {
				_, text, err = ws.Read(t.Context())
				require(t, err)
			}
			if !bytes.HasSuffix(text, []byte(`"data":"`+data+`"}]}`)) {
				t.Errorf("an event of %d bytes came back as %.100q", len(data), text)
			}
		}
		require(t, ws.Close(websocket.StatusNormalClosure, ""))
	}
}

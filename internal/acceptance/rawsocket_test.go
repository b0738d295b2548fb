package acceptance

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// The parts of a frame's first byte (RFC 6455, section 5.2).
const (
	opContinuation = 0x0
	opText         = 0x1
	opBinary       = 0x2
	opClose        = 0x8
	opPing         = 0x9
	opPong         = 0xA
	compressed     = 0x40
	final          = 0x80
)

const (
	handshakeStart = "GET /v1/ws HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
	handshakeKey   = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n" // the example in section 1.3
	handshake      = handshakeStart + handshakeKey + "Sec-WebSocket-Version: 13\r\n\r\n"
)

// A rawSocket speaks RFC 6455 over TCP with no library, so it can break the rules
// and checks every frame that it receives.
type rawSocket struct {
	t    *testing.T
	conn *net.TCPConn
	in   *bufio.Reader
}

// dialRaw sends a request, and returns the answer.
func dialRaw(t *testing.T, gateway *harness.Gateway, request string) (*rawSocket, int, http.Header) {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(gateway.URL, "http://"))
	require(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	s := &rawSocket{t, conn.(*net.TCPConn), bufio.NewReader(conn)}
	s.write(request)
	response, err := http.ReadResponse(s.in, nil)
	require(t, err)
	require(t, response.Body.Close())
	return s, response.StatusCode, response.Header
}

func openRaw(t *testing.T, gateway *harness.Gateway) *rawSocket {
	t.Helper()
	s, _ := openRawWith(t, gateway, "", "")
	return s
}

// openRawWith adds a query and header lines to the handshake, and returns the
// answer's headers too.
func openRawWith(t *testing.T, gateway *harness.Gateway, query, lines string) (*rawSocket, http.Header) {
	t.Helper()
	s, status, header := dialRaw(t, gateway, strings.Replace(handshake, " HTTP/1.1\r\n", "?"+query+" HTTP/1.1\r\n"+lines, 1))
	if status != http.StatusSwitchingProtocols {
		t.Fatalf("the handshake got %d", status)
	}
	return s, header
}

// frame returns a masked frame.
func frame(first byte, payload string) string {
	const masked = 0x80
	mask := []byte{0x37, 0xfa, 0x21, 0x3d}
	out := []byte{first}
	switch size := len(payload); {
	case size < 126:
		out = append(out, masked|byte(size))
	case size < 1<<16:
		out = binary.BigEndian.AppendUint16(append(out, masked|126), uint16(size))
	default:
		out = binary.BigEndian.AppendUint64(append(out, masked|127), uint64(size))
	}
	out = append(out, mask...)
	for i := range len(payload) {
		out = append(out, payload[i]^mask[i%4])
	}
	return string(out)
}

func closeFrame(code uint16, reason string) string {
	return frame(final|opClose, string(binary.BigEndian.AppendUint16(nil, code))+reason)
}

func (s *rawSocket) write(parts ...string) {
	s.t.Helper()
	_, err := io.WriteString(s.conn, strings.Join(parts, ""))
	require(s.t, err)
}

func (s *rawSocket) take(size uint64) []byte {
	s.t.Helper()
	bytes := make([]byte, size)
	_, err := io.ReadFull(s.in, bytes)
	require(s.t, err)
	return bytes
}

// readAny returns the next frame, which must be unmasked and in its shortest form.
func (s *rawSocket) readAny() (first byte, payload string) {
	s.t.Helper()
	head := s.take(2)
	size, least := uint64(head[1]), uint64(0)
	switch size {
	case 126:
		size, least = uint64(binary.BigEndian.Uint16(s.take(2))), 126
	case 127:
		size, least = binary.BigEndian.Uint64(s.take(8)), 1<<16
	}
	if control := head[0]&opClose != 0; head[1] > 127 || size < least || size > 2<<20 || control && size > 125 {
		s.t.Fatalf("a frame begins with % x and has %d bytes", head, size)
	}
	return head[0], string(s.take(size))
}

// read is readAny for a frame that must be whole and uncompressed.
func (s *rawSocket) read() (op byte, payload string) {
	s.t.Helper()
	first, payload := s.readAny()
	if op = first ^ final; !slices.Contains([]byte{opText, opClose, opPing, opPong}, op) {
		s.t.Fatalf("a frame begins with %#x", first)
	}
	if op == opText && !utf8.ValidString(payload) {
		s.t.Fatal("a text frame is not UTF-8")
	}
	return op, payload
}

// subscribe leaves the socket at the start of the topic's live events.
func (s *rawSocket) subscribe(topic string) {
	s.t.Helper()
	s.write(frame(final|opText, `{"op":"subscribe","topic":"`+topic+`"}`))
	s.expect(opText, `"subscribed"`)
	s.expect(opText, `"synced"`)
}

func (s *rawSocket) expect(wantOp byte, part string) string {
	s.t.Helper()
	op, payload := s.read()
	if op != wantOp || !strings.Contains(payload, part) {
		s.t.Fatalf("got the frame %#x %.200q, want %#x with %q", op, payload, wantOp, part)
	}
	return payload
}

// closeCode reads a close frame, and returns its code or 0.
func (s *rawSocket) closeCode() uint16 {
	s.t.Helper()
	payload := s.expect(opClose, "")
	if payload == "" {
		return 0
	}
	if len(payload) == 1 || !utf8.ValidString(payload[2:]) {
		s.t.Fatalf("the close frame holds %q", payload)
	}
	return binary.BigEndian.Uint16([]byte(payload))
}

// expectEnd waits for the gateway to close the connection, with no further byte.
func (s *rawSocket) expectEnd() {
	s.t.Helper()
	_, err := s.in.ReadByte()
	if timeout, ok := errors.AsType[net.Error](err); err == nil || ok && timeout.Timeout() {
		s.t.Fatalf("the connection goes on after the close frame: %v", err)
	}
}

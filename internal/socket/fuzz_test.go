package socket

import (
	"bytes"
	"net/http"
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/spillway-gateway/spillway/hub"
)

func FuzzNegotiate(f *testing.F) {
	valid := regexp.MustCompile(`^permessage-deflate; server_no_context_takeover; client_no_context_takeover(; server_max_window_bits=([89]|1[0-5]))?$`)
	f.Add(`x, permessage-deflate; server_max_window_bits="9"; client_max_window_bits`)
	f.Fuzz(func(t *testing.T, offers string) {
		answer := http.Header{}
		bits := negotiate(&http.Request{Header: http.Header{"Sec-Websocket-Extensions": {offers}}}, answer)
		if got := answer.Get(extensionsHeader); valid.MatchString(got) != (8 <= bits && bits <= 15) || (got == "") != (bits == 0) {
			t.Errorf("%q got the answer %q, and %d bits", offers, got, bits)
		}
	})
}

func FuzzUnmask(f *testing.F) {
	f.Add([]byte("\x81\x8bmaskhello world"))
	f.Add([]byte("\x81\xfe\x00\x02maskhi"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if len(frame) < 2 {
			return
		}
		header, size := frameSize(frame)
		if header == 0 || header+size > len(frame) {
			return
		}
		key, payload := frame[header-4:header], bytes.Clone(frame[header:header+size])
		unmask(payload, key)
		for i := range payload {
			if payload[i] != frame[header+i]^key[i%4] {
				t.Fatalf("byte %d of % x is wrong", i, frame)
			}
		}
	})
}

func FuzzSplit(f *testing.F) {
	f.Add("grüß 🌍 €€€", "and a second run", uint8(3))
	f.Fuzz(func(t *testing.T, a, b string, size uint8) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		var joined []byte
		for _, part := range split(&hub.Message{Text: []byte("["), Runs: [][]byte{[]byte(a), []byte(b)}, End: "]"}, int(size)+2) {
			text := append(append(bytes.Clone(part.Text), bytes.Join(part.Runs, nil)...), part.End...)
			if joined = append(joined, text...); !utf8.Valid(text) || len(text) != part.Size || len(text) > int(size)+2+utf8.UTFMax {
				t.Fatalf("a part of %d bytes is %q", part.Size, text)
			}
		}
		if string(joined) != "["+a+b+"]" {
			t.Errorf("the parts join to %q", joined)
		}
	})
}

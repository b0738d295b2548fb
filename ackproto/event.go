package ackproto

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// An Event is one item of a topic. Publishers leave Seq and TS zero.
type Event struct {
	Seq uint64 `json:"seq,omitzero"`
	// TS is when the gateway accepted the event, in Unix milliseconds.
	TS int64 `json:"ts,omitzero"`
	// Key is empty for an event without one.
	Key string `json:"key,omitzero"`
	// Data is any JSON value. It is nil in a delete.
	Data   json.RawMessage `json:"data,omitzero"`
	Delete bool            `json:"delete,omitzero"`
}

// Append appends e as the gateway sends it. Data must be valid JSON.
func (e *Event) Append(dst []byte) []byte {
	dst = strconv.AppendUint(append(dst, `{"seq":`...), e.Seq, 10)
	dst = strconv.AppendInt(append(dst, `,"ts":`...), e.TS, 10)
	if e.Key != "" {
		// The only error is invalid UTF-8, which has been replaced by then.
		dst, _ = jsontext.AppendQuote(append(dst, `,"key":`...), e.Key)
	}
	if e.Delete {
		return append(dst, `,"delete":true}`...)
	}
	return append(append(append(dst, `,"data":`...), e.Data...), '}')
}

// Size estimates how many bytes Append adds.
func (e *Event) Size() int {
	const envelope = len(`{"seq":1234567890,"ts":1234567890123,"data":}`)
	if e.Key == "" {
		return envelope + len(e.Data)
	}
	return envelope + len(`,"key":""`) + len(e.Key) + len(e.Data)
}

// EncodedTS returns the TS of an event that Append encoded.
func EncodedTS(encoded []byte) int64 {
	_, digits, _ := bytes.Cut(encoded, []byte(`,"ts":`))
	ts, _ := strconv.ParseInt(string(digits[:bytes.IndexByte(digits, ',')]), 10, 64)
	return ts
}

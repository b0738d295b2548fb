package ws

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/spillway-gateway/spillway/loadtest/internal/memo"
)

// deflateOffer is a browser's, and also asks that each message stand alone. The
// same bytes then inflate to the same text, whichever socket they came on.
const deflateOffer = "Sec-WebSocket-Extensions: permessage-deflate; client_max_window_bits; server_no_context_takeover\r\n"

// deflateEnd is the flush marker that RFC 7692 strips, and an empty final block.
const deflateEnd = "\x00\x00\xff\xff\x01\x00\x00\xff\xff"

// Inflating costs far more than sending, so it is done once for equal messages.
var inflations memo.Memo[inflation]

type inflation struct {
	decoder io.ReadCloser
	text    bytes.Buffer
	err     error
}

// inflate gives r the text of a compressed message.
func inflate(r Receiver, payload []byte) (err error) {
	inflations.Use(payload, func(i *inflation) { i.of(payload) }, func(i *inflation) {
		if err = i.err; err == nil {
			err = r.Message(i.text.Bytes())
		}
	})
	return err
}

func (i *inflation) of(payload []byte) {
	source := io.MultiReader(bytes.NewReader(payload), strings.NewReader(deflateEnd))
	if used, ok := i.decoder.(flate.Resetter); ok {
		_ = used.Reset(source, nil) // it has no error to give
	} else {
		i.decoder = flate.NewReader(source)
	}
	i.text.Reset()
	if _, i.err = i.text.ReadFrom(i.decoder); i.err != nil {
		i.err = fmt.Errorf("a compressed message is corrupt: %w", i.err)
	}
}

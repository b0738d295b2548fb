package httpsource

import (
	"bytes"
	"errors"
	"fmt"
	"unsafe"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A document is a reply of any format, rewritten as compact, valid JSON. CSV and
// GTFS-Realtime become an array of flat objects.
type document struct {
	format Format
	root   gjson.Result
}

// decode reads body in the shape's format, or else in the one it appears to have.
func (s *Shape) decode(body []byte) (document, error) {
	format, text, err := s.toJSON(body)
	return document{format: format, root: gjson.Parse(asString(text))}, err
}

func (s *Shape) toJSON(body []byte) (format Format, text []byte, err error) {
	if s.Format == GTFSRT || s.Format == "" && looksLikeGTFS(body) {
		text, err = gtfsToJSON(body, s.Key)
		return GTFSRT, text, err
	}
	charset, _ := s.charset() // validate has tried it
	if text, _, err = transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), body); err != nil {
		return "", nil, fmt.Errorf("decoding the reply's text: %w", err)
	}
	if err := checkIsData(text); err != nil {
		return "", nil, err
	}
	if first := bytes.TrimSpace(text)[0]; s.Format == JSON || s.Format == "" && (first == '{' || first == '[') {
		text, err = compactJSON(text)
		return JSON, text, err
	}
	text, err = csvToJSON(text, s.Key)
	return CSV, text, err
}

// charset returns the shape's encoding. The default passes bytes on as they are,
// so that a format's reader refuses what is not UTF-8 instead of garbling it.
func (s *Shape) charset() (encoding.Encoding, error) {
	if s.Encoding == "" {
		return encoding.Nop, nil
	}
	return htmlindex.Get(s.Encoding)
}

// checkIsData refuses the replies that are wrong in every format.
func checkIsData(body []byte) error {
	switch body = bytes.TrimSpace(body); {
	case len(body) == 0:
		return errors.New("the reply is empty")
	case body[0] == '<':
		return errors.New("the reply is an HTML or XML page")
	}
	return nil
}

// asString and asBytes let gjson and its callers share one buffer, which nobody
// writes to once it holds a document.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) } //nolint:gosec // see above
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) } //nolint:gosec // see above

package httpsource

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"unsafe"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Body is a reply as it came.
type Body struct {
	Bytes       []byte
	ContentType string
}

// A document is a reply of any format, rewritten as compact, valid JSON. CSV and
// GTFS-Realtime become an array of flat objects.
type document struct {
	format Format
	root   gjson.Result
}

// decode reads body in the shape's format, or else in the one it appears to have.
func (s *Shape) decode(body Body) (document, error) {
	format, text, err := s.toJSON(body)
	return document{format: format, root: gjson.Parse(asString(text))}, err
}

func (s *Shape) toJSON(body Body) (format Format, text []byte, err error) {
	if s.Format == GTFSRT || s.Format == "" && looksLikeGTFS(body.Bytes) {
		text, err = gtfsToJSON(body.Bytes, s.Key)
		return GTFSRT, text, err
	}
	if text, err = toUTF8(body.Bytes, s.Encoding); err != nil {
		return "", nil, err
	}
	if err := checkIsData(text); err != nil {
		return "", nil, err
	}
	if first := bytes.TrimSpace(text)[0]; s.Format == JSON || s.Format == "" && (first == '{' || first == '[') {
		text, err = compactJSON(text)
		return JSON, text, err
	}
	// JSON is UTF-8 whatever the server says; CSV has only the header to go by.
	if _, params, _ := mime.ParseMediaType(body.ContentType); s.Encoding == "" && params["charset"] != "" {
		if text, err = toUTF8(body.Bytes, params["charset"]); err != nil {
			return "", nil, err
		}
	}
	text, err = csvToJSON(text, s.Key)
	return CSV, text, err
}

// toUTF8 returns a copy. It leaves UTF-8 unchecked, for the format's reader to refuse.
func toUTF8(raw []byte, charset string) ([]byte, error) {
	encoding, err := htmlindex.Get(cmp.Or(charset, "utf-8"))
	if err != nil {
		return nil, errors.New("the reply's character set is unknown; set encoding")
	}
	var decoder transform.Transformer = encoding.NewDecoder()
	if encoding == unicode.UTF8 {
		decoder = transform.Nop
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(decoder), raw)
	if err != nil {
		return nil, fmt.Errorf("decoding the reply's text: %w", err)
	}
	return text, nil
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

package wirefmt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A SyntaxError reports text that is not the JSON it has to be.
type SyntaxError struct {
	Line int
	Err  error
}

func (e *SyntaxError) Error() string { return e.Err.Error() }
func (e *SyntaxError) Unwrap() error { return e.Err }

// ErrInvalidUTF8 is in the chain of the error for text that is not UTF-8.
var ErrInvalidUTF8 = errors.New("invalid UTF-8")

func checkUTF8(text []byte) error {
	if utf8.Valid(text) {
		return nil
	}
	valid := text
	for {
		r, size := utf8.DecodeRune(valid)
		if r == utf8.RuneError && size == 1 {
			break
		}
		valid = valid[size:]
	}
	return &SyntaxError{Line: lineAt(text, len(text)-len(valid)), Err: ErrInvalidUTF8}
}

func tooDeep() *ackproto.Error {
	return &ackproto.Error{Code: ackproto.TooBig, Message: fmt.Sprintf(`"data" nests deeper than %d levels`, ackproto.MaxDepth)}
}

// failure says why the scanner has failed, in a decoder's words. It leaves out
// the text around the fault, which may hold a secret.
func (s *scanner) failure() error {
	const aroundData = 3 // levels, at most
	if s.depth > aroundData+ackproto.MaxDepth {
		return tooDeep()
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(s.text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var err error
	for err == nil {
		_, err = decoder.ReadValue()
	}
	offset := len(s.text)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = int(syntax.ByteOffset), syntax.Err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the text ends inside a value")
	}
	return &SyntaxError{Line: lineAt(s.text, offset), Err: errors.New("malformed JSON: " + err.Error())}
}

// inBody words a *SyntaxError as the refusal of an HTTP request.
func inBody(err error) error {
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		return ackproto.Errorf(ackproto.BadRequest, "line %d: %v", syntax.Line, syntax.Err)
	}
	return err
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}

func unquote(quoted []byte) ([]byte, error) {
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	return jsontext.AppendUnquote(nil, quoted)
}

package wirefmt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/ackproto"
)

const whiteSpace = " \n\t\r"

// A scanner reads JSON that is already in memory, without copying it.
type scanner struct {
	dec jsontext.Decoder
	buf bytes.Buffer
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// lenient accepts all that RFC 8259 does, including repeated names and escaped
// lone surrogates. The bytes themselves are checked by checkUTF8.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func newScanner(text []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.reset(text)
	return s
}

func (s *scanner) reset(text []byte) {
	s.buf = *bytes.NewBuffer(text)
	s.dec.Reset(&s.buf, lenient...)
}

func (s *scanner) release() {
	s.reset(nil)
	scanners.Put(s)
}

// members reads an object, calling visit with each name. visit reads the value.
func (s *scanner) members(visit func(name []byte) error) error {
	return s.items('}', func() error {
		quoted, err := s.dec.ReadValue()
		if err != nil {
			return err
		}
		name, _ := unquote(quoted) // a damaged name is just an unknown one
		return visit(name)
	})
}

// items reads an array or object up to its end, calling visit before each item.
func (s *scanner) items(end jsontext.Kind, visit func() error) error {
	if _, err := s.dec.ReadToken(); err != nil {
		return err
	}
	for s.dec.PeekKind() != end {
		if err := visit(); err != nil {
			return err
		}
	}
	_, err := s.dec.ReadToken()
	return err
}

func unquote(quoted []byte) ([]byte, error) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	return jsontext.AppendUnquote(nil, quoted)
}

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

// A SyntaxError reports text that is not the JSON it has to be.
type SyntaxError struct {
	Line int
	Err  error
}

func (e *SyntaxError) Error() string { return e.Err.Error() }
func (e *SyntaxError) Unwrap() error { return e.Err }

func tooDeep() *ackproto.Error {
	return &ackproto.Error{Code: ackproto.TooBig, Message: fmt.Sprintf(`"data" nests deeper than %d levels`, ackproto.MaxDepth)}
}

func nestsBeyond(text []byte, depth int) bool {
	if len(text) <= depth || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= depth {
		return false
	}
	s := newScanner(text)
	defer s.release()
	for s.dec.StackDepth() <= depth {
		if _, err := s.dec.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// unreadable describes a decoder's error without the text around it, which may
// hold a secret. The decoder also gives up on valid text that nests very deeply.
func unreadable(text []byte, err error) error {
	const envelopeDepth = 3
	if nestsBeyond(text, envelopeDepth+ackproto.MaxDepth) {
		return tooDeep()
	}
	offset := len(text)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = int(syntax.ByteOffset), syntax.Err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the text ends inside a value")
	}
	return &SyntaxError{Line: lineAt(text, offset), Err: errors.New("malformed JSON: " + err.Error())}
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}

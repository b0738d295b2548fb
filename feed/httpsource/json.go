package httpsource

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// maxDepth bounds the nesting of a JSON reply.
const maxDepth = 128

// compactJSON validates text and strips its white space, in place. Digits,
// escapes and the order of members stay as they are.
func compactJSON(text []byte) ([]byte, error) {
	if err := checkJSON(text); err != nil {
		return nil, err
	}
	kept, from, depth := 0, 0, 0 // text[:kept] is done, and text[from:i] is yet to join it
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '[', '{':
			if depth++; depth > maxDepth {
				return nil, fmt.Errorf("the reply's JSON nests deeper than %d levels", maxDepth)
			}
		case ']', '}':
			depth--
		case ' ', '\t', '\r', '\n':
			kept, from = kept+copy(text[kept:], text[from:i]), i+1
		}
	}
	return text[:kept+copy(text[kept:], text[from:])], nil
}

func checkJSON(text []byte) error {
	if !utf8.Valid(text) {
		return errNotUTF8
	}
	// With the bytes checked, AllowInvalidUTF8 admits only escaped lone surrogates.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := decoder.ReadValue()
	offset, cause := len(text)-len(bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n")), "more text follows the first value"
	switch syntax, located := errors.AsType[*jsontext.SyntacticError](err); {
	case err == nil && offset == len(text):
		return nil
	case located && !errors.Is(err, io.ErrUnexpectedEOF): // the full error would quote member names
		offset, cause = min(int(syntax.ByteOffset), len(text)), syntax.Err.Error()
	case err != nil:
		return errors.New("the reply's JSON is cut short")
	}
	return fmt.Errorf("the reply is not valid JSON on line %d, at byte %d: %s", 1+bytes.Count(text[:offset], []byte("\n")), offset, cause)
}

var errNotUTF8 = errors.New("the reply is not UTF-8 text; set encoding, for example to windows-1252, unless it is compressed or binary, which cannot be read")

// checkSuccess refuses a JSON reply that reports an error.
func (s *Shape) checkSuccess(root gjson.Result) error {
	if s.OK == nil {
		if member, found := errorSign(root); found {
			return fmt.Errorf("the reply reports an error in its %q member; set ok if it does not", member)
		}
		return nil
	}
	switch v := parsePath(s.OK.Field).in(root); {
	case !v.Exists():
		return fmt.Errorf("the reply reports no success: it has no %q", s.OK.Field)
	case s.OK.Value != "" && plain(v) != s.OK.Value:
		return fmt.Errorf("the reply reports no success: %q is not %s", s.OK.Field, s.OK.Value)
	}
	return nil
}

var (
	failureWords = []string{"error", "fail", "failed", "failure"}
	successWords = []string{"ok", "success"}
	messageNames = []string{"message", "msg", "detail", "reason", "note", "information", "errormessage", "errormsg", "errmsg"}
	// envelopeNames may stand beside a message without making the reply data.
	envelopeNames = []string{
		"code", "status", "statuscode", "errorcode", "errcode", "title", "type",
		"timestamp", "path", "instance", "requestid", "documentationurl", "retryafter",
	}
)

// fold gives error_code, errorCode and "Error Code" one spelling.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// errorSign names the top-level member that marks root as an error body: a
// false "success", a filled "error", or a message with no data beside it.
func errorSign(root gjson.Result) (member string, found bool) {
	if !root.IsObject() {
		return "", false
	}
	hasData := false
	for key, v := range root.ForEach {
		switch name := fold(key.Str); {
		case slices.Contains(successWords, name) && strings.EqualFold(plain(v), "false"),
			(name == "error" || name == "errors") && isFilled(v),
			name == "status" && slices.Contains(failureWords, strings.ToLower(v.Str)):
			return strings.ToLower(key.Str), true
		case isComplaint(name, v):
			member = strings.ToLower(key.Str)
		case name == "status" && slices.Contains(successWords, strings.ToLower(v.Str)),
			!slices.Contains(envelopeNames, name) && !isEmpty(v):
			hasData = true
		}
	}
	return member, member != "" && !hasData
}

// isComplaint reports whether a member marks an error if no data is beside it.
// Beside data, a number called error or success may be a measurement or a count.
func isComplaint(name string, v gjson.Result) bool {
	switch name {
	case "error":
		return v.Num != 0
	case "success":
		return v.Raw == "0"
	case "status":
		_, found := errorSign(v)
		return found
	}
	return slices.Contains(messageNames, name) && v.Type == gjson.String
}

// isEnvelope reports whether an object's members only describe the reply, as in {"code":429}.
func isEnvelope(object gjson.Result) bool {
	for key := range object.ForEach {
		if !slices.Contains(envelopeNames, fold(key.Str)) {
			return false
		}
	}
	return true
}

// isEmpty reports whether v is null, [] or {}.
func isEmpty(v gjson.Result) bool { return v.Type == gjson.Null || v.Raw == "[]" || v.Raw == "{}" }

func isFilled(v gjson.Result) bool {
	return v.Type == gjson.True || v.Str != "" || isContainer(v) && !isEmpty(v)
}

// isNumeric reports whether v is a number, or a string that holds one.
func isNumeric(v gjson.Result) bool { return isNumber(plain(v)) }

func isNumber(text string) bool {
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	return text != "" && (text[0] == '-' || isDigit(text[0])) && isDigit(text[len(text)-1]) && gjson.Valid(text)
}

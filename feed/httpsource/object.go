package httpsource

import "github.com/go-json-experiment/json/jsontext"

// appendName starts a member of the JSON object that dst ends inside.
func appendName(dst []byte, name string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(appendString(dst, name), ':')
}

// appendString appends s as a JSON string, with U+FFFD for any invalid UTF-8.
func appendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // the error only reports that replacement
	return dst
}

package httpsource

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A path leads from a JSON value to one inside it, by member names and array positions.
type path []string

func parsePath(text string) path {
	if text == "" {
		return nil
	}
	var p path
	var name []byte
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\' && i+1 < len(text):
			i++
			name = append(name, text[i])
		case text[i] == '.':
			p, name = append(p, string(name)), name[:0]
		default:
			name = append(name, text[i])
		}
	}
	return append(p, string(name))
}

// nameEscaper also keeps a name from reading as JSONPath or as a config's ${VAR}.
var nameEscaper = strings.NewReplacer(`\`, `\\`, `.`, `\.`, `[`, `\[`, `$`, `\$`, `{`, `\{`)

func (p path) String() string { return p.join(nameEscaper.Replace) }

// query spells p for gjson, whose wildcards and modifiers stay switched off.
func (p path) query() string { return p.join(gjson.Escape) }

func (p path) join(escape func(string) string) string {
	names := make([]string, len(p))
	for i, name := range p {
		names[i] = escape(name)
	}
	return strings.Join(names, ".")
}

func (p path) child(name string) path { return append(slices.Clip(p), name) }

func (p path) wellFormed() bool { return !slices.Contains(p, "") }

// in returns the value at p, which is v itself if p is empty.
func (p path) in(v gjson.Result) gjson.Result {
	if len(p) == 0 {
		return v
	}
	return get(v, p.query())
}

// get is gjson's Get, but never looks inside a string that happens to hold brackets.
func get(v gjson.Result, query string) gjson.Result {
	if !isContainer(v) {
		return gjson.Result{}
	}
	return v.Get(query)
}

func isContainer(v gjson.Result) bool { return v.Type == gjson.JSON }

// nameOf returns a member's name or an element's position, given the key that
// gjson's ForEach passes.
func nameOf(key gjson.Result) string {
	if key.Type == gjson.Number {
		return strconv.Itoa(int(key.Num))
	}
	return key.Str
}

// plain returns a string's content, or any other value's JSON with its digits intact.
func plain(v gjson.Result) string {
	if v.Type == gjson.String {
		return v.Str
	}
	return v.Raw
}

// A pathSet is a tree of paths. A name that maps to nil ends a path.
type pathSet map[string]pathSet

func (s pathSet) add(p path) {
	if len(p) == 0 {
		return
	}
	rest, known := s[p[0]]
	switch {
	case len(p) == 1:
		s[p[0]] = nil
	case !known:
		s[p[0]] = pathSet{}
		s[p[0]].add(p[1:])
	case rest != nil:
		rest.add(p[1:])
	}
}

// appendSelected appends the parts of v that s names, as an object. Nesting is
// kept and array positions become member names, so that every path in s leads to
// the same value before and after.
func (s pathSet) appendSelected(dst []byte, v gjson.Result) []byte {
	dst = append(dst, '{')
	for key, value := range v.ForEach {
		name := nameOf(key)
		rest, wanted := s[name]
		if !wanted || rest != nil && !isContainer(value) {
			continue
		}
		dst = appendName(dst, name)
		if rest == nil {
			dst = append(dst, value.Raw...)
		} else {
			dst = rest.appendSelected(dst, value)
		}
	}
	return append(dst, '}')
}

// appendOthers appends a text that is equal for two values exactly when they
// differ only at the paths in s.
func (s pathSet) appendOthers(dst []byte, v gjson.Result) []byte {
	if !isContainer(v) {
		return append(dst, v.Raw...)
	}
	dst = append(dst, v.Raw[0])
	for key, value := range v.ForEach {
		switch rest, named := s[nameOf(key)]; {
		case !named:
			dst = append(append(dst, key.Raw...), value.Raw...)
		case rest != nil:
			dst = rest.appendOthers(append(dst, key.Raw...), value)
		case key.Type != gjson.Number:
			continue // an ignored element, unlike a member, still holds its place
		}
		dst = append(dst, ',')
	}
	return append(dst, ';')
}

package httpsource

import (
	"strconv"

	"github.com/spillway-gateway/spillway/internal/record"
)

// A pathSet is a tree of paths. A name that maps to nil ends a path.
type pathSet map[string]pathSet

func (s pathSet) add(p record.Path) {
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

// stepOf returns a member's name or, for the element at index, its position.
func stepOf(name []byte, index int) string {
	if name == nil {
		return strconv.Itoa(index)
	}
	return asString(name)
}

// appendSelected appends the parts of v that s names, as an object. Nesting is
// kept and array positions become member names, so that every path in s leads to
// the same value before and after.
func (s pathSet) appendSelected(dst []byte, v record.Value) []byte {
	dst = append(dst, '{')
	index := -1
	for name, value := range v.Items() {
		index++
		step := stepOf(name, index)
		rest, wanted := s[step]
		if !wanted || rest != nil && !value.IsContainer() {
			continue
		}
		dst = appendName(dst, step)
		if rest == nil {
			dst = append(dst, value...)
		} else {
			dst = rest.appendSelected(dst, value)
		}
	}
	return append(dst, '}')
}

// appendOthers appends a text that is equal for two values exactly when they
// differ only at the paths in s.
func (s pathSet) appendOthers(dst []byte, v record.Value) []byte {
	if !v.IsContainer() {
		return append(dst, v...)
	}
	dst = append(dst, v[0])
	index := -1
	for name, value := range v.Items() {
		index++
		switch rest, named := s[stepOf(name, index)]; {
		case !named:
			dst = append(append(append(dst, name...), 0), value...)
		case rest != nil:
			dst = rest.appendOthers(append(append(dst, name...), 0), value)
		case name != nil:
			continue // an ignored element, unlike a member, still holds its place
		}
		dst = append(dst, ',')
	}
	return append(dst, ';')
}

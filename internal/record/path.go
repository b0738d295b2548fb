package record

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Path leads from a JSON value to one inside it, by member names and array
// positions. The empty path leads to the value itself.
type Path []string

// ParsePath reads a dotted path, in which a backslash makes the next character
// part of a name. The empty text is the empty path; an empty name is an error.
func ParsePath(text string) (Path, error) {
	if text == "" {
		return nil, nil
	}
	var p Path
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
	if p = append(p, string(name)); slices.Contains(p, "") {
		return nil, fmt.Errorf(`the path %q has an empty name; write \. for a dot within a name`, text)
	}
	return p, nil
}

// nameEscaper also keeps a name from reading as JSONPath or as a config's ${VAR}.
var nameEscaper = strings.NewReplacer(`\`, `\\`, `.`, `\.`, `[`, `\[`, `$`, `\$`, `{`, `\{`)

// String spells p so that ParsePath gives it back.
func (p Path) String() string {
	names := make([]string, len(p))
	for i, name := range p {
		names[i] = nameEscaper.Replace(name)
	}
	return strings.Join(names, ".")
}

// Child returns a new path that goes one step further than p.
func (p Path) Child(name string) Path { return append(slices.Clip(p), name) }

// In returns the value at p, or nil. Of members with the same name it takes the
// first, and reads no further.
func (p Path) In(record []byte) Value {
	if len(p) == 0 {
		return record
	}
	it := itemsOf(record)
	for _, name := range p[:len(p)-1] {
		// Where a parent ends need not be known, and finding out would read it twice.
		for want := it.indexOf(name); ; {
			if found := it.begin(); found && it.isAt(name, want) {
				break
			} else if !found || !it.finish() {
				return nil
			}
		}
		it = itemsOf(it.text[it.at:])
	}
	if !it.seek(p[len(p)-1]) {
		return nil
	}
	return it.value
}

// Only is like In, but if a name on the path is repeated in its object, however
// it is escaped, Only reports that and returns nil. Readers of JSON disagree on
// which of such members counts, so use Only wherever access depends on the answer.
func (p Path) Only(record []byte) (v Value, repeated bool) {
	v = record
	for _, name := range p {
		it := itemsOf(v)
		if !it.seek(name) {
			return nil, false
		}
		if v = it.value; it.object && it.seek(name) {
			return nil, true
		}
	}
	return v, false
}

// seek moves to the next item that a step of a path leads to.
func (it *items) seek(step string) bool {
	for want := it.indexOf(step); it.next(); {
		if it.isAt(step, want) {
			return true
		}
	}
	return false
}

// indexOf returns the position in an array that a step names, or -1.
func (it *items) indexOf(step string) int {
	if it.object || step == "" || !isDigit(step[0]) || step[0] == '0' && len(step) > 1 {
		return -1
	}
	index, err := strconv.Atoi(step)
	if err != nil {
		return -1
	}
	return index
}

// isAt reports whether the current item is the member of this name, or the element at this index.
func (it *items) isAt(name string, index int) bool {
	if it.object {
		return string(it.name) == name
	}
	return it.count == index+1
}

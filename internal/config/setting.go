package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// A setting reads one value of the file into its place. Its errors never quote
// what an environment variable held.
type setting func(*yaml.Node) error

// A lineError already names its line.
type lineError struct {
	line    int
	message string
}

func (f *lineError) Error() string { return fmt.Sprintf("line %d: %s", f.line, f.message) }

func faultAt(node *yaml.Node, format string, args ...any) error {
	return &lineError{node.Line, fmt.Sprintf(format, args...)}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// A section is a mapping with known keys.
type section map[string]setting

func (s section) read(node *yaml.Node) error {
	return eachMember(node, func(key string, value *yaml.Node) error {
		read, known := s[key]
		if !known {
			return fmt.Errorf("is not a setting here; these are: %s", strings.Join(slices.Sorted(maps.Keys(s)), ", "))
		}
		if isNull(value) {
			return nil
		}
		return read(value)
	})
}

// requiring reads the section, and insists on some of its keys.
func (s section) requiring(keys ...string) setting {
	return func(node *yaml.Node) error {
		if err := s.read(node); err != nil {
			return err
		}
		var members map[string]yaml.Node
		_ = node.Decode(&members) // read has just done the same
		for _, key := range keys {
			if value := members[key]; value.IsZero() || isNull(&value) {
				return faultAt(node, "%s is missing", key)
			}
		}
		return nil
	}
}

// eachMember visits a mapping in the order of its lines, with merges applied.
// An error from visit is put on the line of its key.
func eachMember(node *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return faultAt(node, "expected settings here, written as name: value")
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		if line, repeated := lines[pair[0].Value]; repeated {
			return faultAt(pair[0], "%s is already set on line %d", pair[0].Value, line)
		}
		lines[pair[0].Value] = pair[0].Line
	}
	var members map[string]yaml.Node
	if err := node.Decode(&members); err != nil {
		return faultAt(node, "%s", explain(err))
	}
	byLine := func(a, b string) int { return members[a].Line - members[b].Line }
	for _, key := range slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(members))), byLine) {
		value := members[key]
		err := visit(key, resolve(&value))
		if _, placed := errors.AsType[*lineError](err); placed {
			return err
		} else if item, ok := errors.AsType[*itemError](err); ok {
			return faultAt(item.node, "%s %v", key, err)
		} else if err != nil {
			return faultAt(keyNode(node, key), "%s %v", key, err)
		}
	}
	return nil
}

// keyNode finds a key of a mapping, or returns the mapping if it is not written there.
func keyNode(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0]
		}
	}
	return mapping
}

// An itemError has the line of a list's item, and has yet to get the list's name.
type itemError struct {
	node  *yaml.Node
	cause error
}

func (e *itemError) Error() string { return e.cause.Error() }
func (e *itemError) Unwrap() error { return e.cause }

func list(item setting) setting {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.SequenceNode {
			return errors.New("must be a list, written as [a, b] or with a dash before each item")
		}
		for _, child := range node.Content {
			if err := item(resolve(child)); err != nil {
				return &itemError{child, err}
			}
		}
		return nil
	}
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

// checkWritten refuses the spellings that would be read as something other than what was meant.
func checkWritten(node *yaml.Node) error {
	switch {
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"):
		return errors.New("starts with !, which YAML takes for a tag: quote the value, or write ${VAR} for a variable")
	case isNull(node) && node.Value == "":
		return errors.New("lacks a value: quote one that starts with # or &")
	case strings.Count(node.Value, "${") > len(variable.FindAllString(node.Value, -1)):
		return errors.New("holds a ${ that is not a plain ${VAR}: a name has only letters, digits and _, and takes no default")
	}
	return nil
}

// scalar reads one value, with ${VAR} expanded. parse reports whether the value
// is what want describes.
func scalar(want string, parse func(string) bool) setting {
	return func(node *yaml.Node) (err error) {
		if err := checkWritten(node); err != nil {
			return err
		}
		value := variable.ReplaceAllStringFunc(node.Value, func(reference string) string {
			value, set := os.LookupEnv(reference[2 : len(reference)-1])
			if !set {
				err = fmt.Errorf("uses %s, which is not set in the environment", reference)
			}
			return value
		})
		if err == nil && (node.Kind != yaml.ScalarNode || !parse(value)) {
			err = fmt.Errorf("must be %s", want)
		}
		return err
	}
}

func text[T ~string](into *T) setting {
	return scalar("text", func(value string) bool {
		*into = T(value)
		return true
	})
}

func path(into *string) setting {
	return scalar("the path of a file", func(value string) bool {
		*into = value
		return value != ""
	})
}

func texts(into *[]string) setting {
	return list(func(node *yaml.Node) error {
		*into = append(*into, "")
		return text(&(*into)[len(*into)-1])(node)
	})
}

func flag(into *bool) setting {
	return scalar("true or false", func(value string) bool {
		value = strings.ToLower(value)
		*into = slices.Contains([]string{"true", "yes", "on"}, value)
		return *into || slices.Contains([]string{"false", "no", "off"}, value)
	})
}

func count(into *int) setting {
	return scalar("a whole number from 1 to 2147483647", func(value string) bool {
		var err error
		*into, err = strconv.Atoi(strings.ReplaceAll(value, "_", ""))
		return err == nil && *into > 0 && *into <= math.MaxInt32
	})
}

func duration(into *time.Duration) setting {
	return scalar("a time above 0 with its unit, such as 500ms, 10s, 5m, 24h or 7d", func(value string) (ok bool) {
		*into, ok = ParseDuration(value)
		return ok
	})
}

// longestDuration keeps deadlines far from overflow.
const longestDuration = 100 * 365 * 24 * time.Hour

// ParseDuration reads a positive time in Go's form, or a number of days such as 7d.
func ParseDuration(value string) (_ time.Duration, ok bool) {
	value = strings.ReplaceAll(value, " ", "")
	d, err := time.ParseDuration(value)
	if digits, inDays := strings.CutSuffix(value, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		d = time.Duration(days) * 24 * time.Hour
	}
	return d, err == nil && d > 0 && d <= longestDuration
}

var sizeUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

func size[T int | int64](into *T) setting {
	return scalar("a size above 0, such as 4096, 512KiB or 64MiB", func(value string) bool {
		value = strings.ToLower(value)
		digits := strings.TrimRight(value, "kmgtib")
		number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		bytes := number * sizeUnits[value[len(digits):]]
		*into = T(bytes)
		return err == nil && bytes >= 1 && bytes < math.MaxInt/1024
	})
}

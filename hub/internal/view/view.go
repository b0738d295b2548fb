// Package view decides which keys of a topic a reader gets, and keeps track of
// those that it holds. It has no locks: the topic's mutex guards all but a View,
// which never changes.
package view

import (
	"errors"
	"fmt"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/record"
)

// A View is a checked ackproto.View.
type View struct {
	text   string
	box    *box
	where  []condition
	keys   map[string]bool // nil for any key
	sample float64         // 0 for all keys
	placed *bool
	values int // counted against ackproto.MaxViewValues
	size   int
}

// entryOverhead is the memory of a key or token in a View, and of its place in an Index.
const entryOverhead = 128

// Size estimates the memory of v, which may be nil, while one reader looks through it.
func (v *View) Size() int {
	if v == nil {
		return 0
	}
	return v.size
}

// Parse reads a view's JSON. It ignores nothing: its error is an *ackproto.Error
// that names the member it could not understand.
func Parse(text []byte) (*View, error) {
	if len(text) > ackproto.MaxViewBytes {
		return nil, ackproto.Errorf(ackproto.TooBig, "the view has %d bytes; the limit is %d", len(text), ackproto.MaxViewBytes)
	}
	compact := jsontext.Value(text).Clone()
	if compact.Kind() != '{' || !compact.IsValid() || compact.Compact() != nil {
		return nil, ackproto.Errorf(ackproto.BadRequest, `a view is a JSON object that repeats no name, such as {"keys":["bus-7"]}`)
	}
	v := &View{text: string(compact), size: 2 * len(compact)}
	for name, value := range record.Value(compact).Items() {
		if err := v.read(string(name), value); errors.Is(err, errTooManyValues) {
			return nil, ackproto.Errorf(ackproto.TooBig, "%v", err)
		} else if err != nil {
			return nil, ackproto.Errorf(ackproto.BadRequest, "the view's %.40q %v", name, err)
		}
	}
	return v, nil
}

var errTooManyValues = fmt.Errorf("a view may list %d keys and values", ackproto.MaxViewValues)

func (v *View) read(name string, value record.Value) (err error) {
	switch name {
	case "bbox":
		v.box, err = parseBox(value)
		return err
	case "where":
		return v.readWhere(value)
	case "keys":
		return v.readKeys(value)
	case "sample":
		if v.sample, _ = value.Number(); value.Kind() != '0' || v.sample <= 0 || v.sample > 1 {
			return errors.New("must be a number above 0, up to 1")
		}
	case "placed":
		if v.placed = new(value.Kind() == 't'); value.Kind() != 't' && value.Kind() != 'f' {
			return errors.New("must be true or false")
		}
	default:
		return errors.New("is unknown: use bbox, where, keys, sample or placed")
	}
	return nil
}

func (v *View) readKeys(list record.Value) error {
	if list.Kind() != '[' {
		return errors.New("must be a list")
	}
	v.keys = make(map[string]bool)
	for _, key := range list.Items() {
		if kind := key.Kind(); kind != '"' && kind != '0' {
			return errors.New("must list strings or numbers")
		}
		if v.values++; v.values > ackproto.MaxViewValues {
			return errTooManyValues
		}
		v.keys[string(key.Text())] = true
		v.size += entryOverhead
	}
	return nil
}

// Everything reports whether v, which may be nil, leaves nothing out.
func (v *View) Everything() bool { return v == nil || v.box == nil && v.onlyBox() }

func (v *View) onlyBox() bool {
	return v.keys == nil && v.sample == 0 && v.placed == nil && len(v.where) == 0
}

func (v *View) holdsKey(key string) bool {
	return key != "" && (v.keys == nil || v.keys[key]) && (v.sample == 0 || lotOf(key) <= v.sample)
}

func (v *View) holds(r *Record) bool {
	if v.box != nil && !v.box.contains(r.point()) || v.placed != nil && *v.placed != r.point().exists() || !v.holdsKey(r.Key) {
		return false
	}
	for i := range v.where {
		if c := &v.where[i]; !c.metBy(r.value(c)) {
			return false
		}
	}
	return true
}

// lotOf spreads keys evenly from 0 to 1, in the same way on every node.
func lotOf(key string) float64 {
	const odd = 0x9e3779b97f4a7c15
	var hash uint64
	for i := range len(key) {
		hash = (hash + uint64(key[i]) + 1) * odd
		hash ^= hash >> 29
	}
	return float64(hash*odd) / math.MaxUint64
}

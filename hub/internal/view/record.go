package view

import "github.com/spillway-gateway/spillway/internal/record"

// A Record is a key and its data, as views see them. It looks each thing up at
// most once, however many views ask.
type Record struct {
	Key     string
	Data    []byte
	Locator *record.Locator

	at     point
	values []namedValue
}

type namedValue struct {
	name  string
	value record.Value
}

// maxRemembered keeps the search through a Record's values shorter than one through its data.
const maxRemembered = 16

// Set makes r another record, in the same memory.
func (r *Record) Set(key string, data []byte) {
	r.Key, r.Data, r.at, r.values = key, data, point{}, r.values[:0]
}

func (r *Record) point() point {
	if r.at == (point{}) {
		r.at = nowhere
		if position, ok := r.Locator.Locate(r.Data); ok {
			r.at = point{position.Lon, position.Lat}
		}
	}
	return r.at
}

// value returns nil for a member that is missing. So is a repeated one, since
// the reader may take another of its values than the gateway would.
func (r *Record) value(c *condition) record.Value {
	for i := range r.values {
		if r.values[i].name == c.name {
			return r.values[i].value
		}
	}
	value, _ := c.path.Only(r.Data)
	if len(r.values) < maxRemembered {
		r.values = append(r.values, namedValue{c.name, value})
	}
	return value
}

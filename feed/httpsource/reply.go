package httpsource

import (
	"errors"
	"slices"

	"github.com/tidwall/gjson"
)

// A Record is one key's value. Both parts point into a buffer that holds the
// whole reply: never write to Data, and copy what you keep for long.
type Record struct {
	Key  string
	Data []byte // compact, valid JSON
}

// A Reply is what one good fetch held. Supersedes is not safe for concurrent use.
type Reply struct {
	Format     Format
	Records    []Record // one for each key, in the order the keys first appear
	Keyless    int      // records left out for having no key
	Duplicates int      // records left out for repeating a key

	index   map[string]int
	paths   *paths
	scratch []byte
}

// Find returns where key's record is in Records.
func (r *Reply) Find(key string) (i int, found bool) {
	i, found = r.index[key]
	return i, found
}

// Keys lists the records' keys.
func (r *Reply) Keys() []string {
	keys := make([]string, len(r.Records))
	for i, record := range r.Records {
		keys[i] = record.Key
	}
	return keys
}

// keyOf returns a string's content or a number's digits, and otherwise nothing.
func keyOf(v gjson.Result) string {
	if v.Type == gjson.String || v.Type == gjson.Number {
		return plain(v)
	}
	return ""
}

func (r *Reply) collect(records gjson.Result) error {
	defer r.settle()
	switch {
	case !isContainer(records):
		return errors.New("the reply's records are neither an array nor an object")
	case r.paths.key == "" && r.Format == CSV:
		return errors.New("the reply is text; if it is a table, set key to its key column")
	case r.paths.key == "" && records.IsArray():
		return errors.New("the reply's records are an array; set key to the path of each one's key")
	case r.paths.key == "":
		return r.collectMembers(records)
	}
	for _, record := range records.ForEach {
		if isContainer(record) {
			r.add(keyOf(get(record, r.paths.key)), record)
		} else {
			r.Keyless++
		}
	}
	return nil
}

// collectMembers reads an object keyed by name. Its records are the members that
// are objects or arrays or, if there are none, numbers. Text is how errors look.
func (r *Reply) collectMembers(records gjson.Result) error {
	var nested, text bool
	for _, v := range records.ForEach {
		if nested = isContainer(v); nested {
			break
		}
		text = text || v.Type != gjson.Null && !isNumeric(v)
	}
	for key, v := range records.ForEach {
		if isContainer(v) || !nested && !text && v.Type != gjson.Null {
			r.add(key.Str, v)
		} else {
			r.Keyless++
		}
	}
	if len(r.Records) == 0 {
		return errors.New("the reply holds no records: its members are not objects, arrays or all numbers")
	}
	return nil
}

func (r *Reply) add(key string, record gjson.Result) {
	if key == "" {
		r.Keyless++
		return
	}
	if n := len(r.Records); n == cap(r.Records) {
		r.Records = slices.Grow(r.Records, n) // append's small steps would copy a large reply's records five times
	}
	r.Records = append(r.Records, Record{Key: key, Data: asBytes(record.Raw)})
}

// settle leaves one record for each key, once all have been added.
func (r *Reply) settle() {
	r.index = make(map[string]int, len(r.Records))
	// Most replies have no duplicates, and then one visit to the map for each key is enough.
	for i, record := range r.Records {
		r.index[record.Key] = i
	}
	if len(r.index) < len(r.Records) {
		r.dropDuplicates()
	}
}

func (r *Reply) dropDuplicates() {
	clear(r.index)
	for i, record := range r.Records {
		at, repeated := r.index[record.Key]
		if repeated {
			r.Duplicates++
		} else {
			at = len(r.index)
			r.index[record.Key] = at
		}
		if !repeated || r.paths.prefers(r.record(i), r.record(at)) {
			r.Records[at] = record
		}
	}
	r.Records = r.Records[:len(r.index)]
}

func (r *Reply) record(i int) gjson.Result { return gjson.Parse(asString(r.Records[i].Data)) }

// prefers chooses between duplicates: the one with a position, then the higher
// version, then the later one.
func (p *paths) prefers(later, earlier gjson.Result) bool {
	if placed := p.hasPosition(later); placed != p.hasPosition(earlier) {
		return placed
	}
	return !p.isOlder(later, earlier)
}

func (p *paths) hasPosition(record gjson.Result) bool {
	if p.lat != "" {
		return arePlace(get(record, p.lat), get(record, p.lon))
	}
	return holdsPlace(record, positionDepth)
}

// finish checks the records against version and fields, and applies the latter.
func (r *Reply) finish() error {
	if err := r.checkVersions(); err != nil {
		return err
	}
	return r.selectFields()
}

func (p *paths) hasFields(record gjson.Result) bool {
	return slices.ContainsFunc(p.asked, func(query string) bool { return get(record, query).Exists() })
}

func (r *Reply) selectFields() error {
	if len(r.paths.fields) == 0 {
		return nil
	}
	var out []byte
	found := false
	ends := make([]int, len(r.Records))
	for i := range r.Records {
		record := r.record(i)
		found = found || r.paths.hasFields(record)
		if isContainer(record) {
			out = r.paths.fields.appendSelected(out, record)
		} else {
			out = append(out, "{}"...)
		}
		ends[i] = len(out)
	}
	if !found {
		return errors.New("no record in the reply has any of the paths in fields")
	}
	start := 0
	for i, end := range ends {
		r.Records[i].Data, start = slices.Clip(out[start:end]), end
	}
	return nil
}

package httpsource

import (
	"errors"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/internal/record"
)

const (
	// outlineSample is how many records of a reply are looked at.
	outlineSample = 32
	// outlineNames bounds an outline.
	outlineNames = 512
)

var errOtherShape = errors.New("the reply's records have another shape than this feed's have had, so it may be an error body; " +
	"if the source has changed for good, set ok or restart the gateway")

// An outline holds the names that a source's records have had. It tells data from an
// error body of a form that no list of words knows.
type outline struct {
	names map[string]struct{}
	// proven says that a reply was plainly data. Until then the names may be an error body's own.
	proven bool
}

// admit refuses a reply in which no record resembles the earlier ones, and otherwise learns from it.
func (o *outline) admit(reply *Reply, key []string) error {
	var sample [][]string
	for i := 0; i < len(reply.Records); i += 1 + len(reply.Records)/outlineSample {
		sample = append(sample, namesOf(reply.Records[i], key))
	}
	proves := !o.proven && isPlainlyData(reply.Records)
	if len(o.names) > 0 && len(sample) > 0 && !proves && !slices.ContainsFunc(sample, o.resembles) {
		return errOtherShape
	}
	if proves || o.names == nil {
		*o = outline{names: map[string]struct{}{}, proven: proves}
	}
	for _, name := range slices.Concat(sample...) {
		if _, known := o.names[name]; !known && len(o.names) < outlineNames {
			o.names[strings.Clone(name)] = struct{}{}
		}
	}
	return nil
}

// isPlainlyData reports whether there are more records than an error body has parts,
// or a number with a fraction, as in a price or a position.
func isPlainlyData(records []Record) bool {
	const errorParts = 4
	return len(records) > errorParts || slices.ContainsFunc(records, func(r Record) bool { return record.Value(r.Data).HasFraction() })
}

// resembles reports whether most of a record's names are known, or it has most of the known ones.
func (o *outline) resembles(names []string) bool {
	shared := 0
	for _, name := range names {
		if _, known := o.names[name]; known {
			shared++
		}
	}
	return len(names) == 0 || 2*shared > min(len(names), len(o.names))
}

// namesOf lists an object's members, other than its key. A row has no names, so
// all rows are alike. A plain value has only its key to be known by.
func namesOf(r Record, key []string) (names []string) {
	switch v := record.Value(r.Data); v.Kind() {
	case '[':
		return []string{"[]"}
	case '{':
		for name := range v.Items() {
			if len(names) < outlineNames && !slices.Contains(key, asString(name)) {
				names = append(names, asString(name))
			}
		}
		return names
	default:
		return []string{"=" + r.Key}
	}
}

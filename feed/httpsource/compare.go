package httpsource

import (
	"bytes"
	"cmp"
	"errors"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Supersedes reports whether data, one of the reply's records, is news to
// someone who holds old: it differs in more than the ignored fields, and its
// version is not lower. Both must be compact JSON.
func (r *Reply) Supersedes(data, old []byte) bool {
	if bytes.Equal(data, old) {
		return false
	}
	if r.paths.version == "" && len(r.paths.ignore) == 0 {
		return true
	}
	a, b := gjson.Parse(asString(data)), gjson.Parse(asString(old))
	if r.paths.isOlder(a, b) {
		return false
	}
	if len(r.paths.ignore) == 0 {
		return true
	}
	r.scratch = r.paths.ignore.appendOthers(r.scratch[:0], a)
	half := len(r.scratch)
	r.scratch = r.paths.ignore.appendOthers(r.scratch, b)
	return !bytes.Equal(r.scratch[:half], r.scratch[half:])
}

// isOlder reports whether both records have a version, and a's is the lower.
func (p *paths) isOlder(a, b gjson.Result) bool {
	return p.version != "" && compareVersions(get(a, p.version), get(b, p.version)) < 0
}

// yearFirst matches the start of a time whose text sorts as the time does, within one zone.
var yearFirst = regexp.MustCompile(`^\d{4}[-/.]?\d\d[-/.]?\d\d($|\D+\d\d)`)

// checkVersions refuses a reply whose only versions are text with no known order.
func (r *Reply) checkVersions() (err error) {
	if r.paths.version == "" {
		return nil
	}
	for i := range r.Records {
		if v := get(r.record(i), r.paths.version); isNumeric(v) || yearFirst.MatchString(v.Str) {
			return nil
		} else if v.Str != "" {
			err = errUnordered
		}
	}
	return err
}

var errUnordered = errors.New("the records' version is neither a number nor a time that starts with its year, such as 2027-01-31T09:30:00Z")

// compareVersions orders two numbers, or two times that start with their year.
// Versions of different kinds count as equal, so that they hold nothing back.
func compareVersions(a, b gjson.Result) int {
	switch aNumeric, bNumeric := isNumeric(a), isNumeric(b); {
	case aNumeric && bNumeric:
		return compareNumbers(a, b)
	case aNumeric || bNumeric || !yearFirst.MatchString(a.Str) || !yearFirst.MatchString(b.Str):
		return 0
	}
	aText, bText := strings.Replace(a.Str, " ", "T", 1), strings.Replace(b.Str, " ", "T", 1)
	for _, layout := range zonedLayouts {
		aTime, aErr := time.Parse(layout, aText)
		bTime, bErr := time.Parse(layout, bText)
		if aErr == nil && bErr == nil {
			return aTime.Compare(bTime)
		}
	}
	return strings.Compare(a.Str, b.Str)
}

// zonedLayouts are the ways in which ISO 8601 writes an offset from UTC.
var zonedLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// compareNumbers stays exact where a float64 cannot tell two nanoseconds apart.
func compareNumbers(a, b gjson.Result) int {
	const maxDigits, precision = 70, 256
	order := cmp.Compare(a.Float(), b.Float())
	if order != 0 || plain(a) == plain(b) || max(len(a.Raw), len(b.Raw)) > maxDigits {
		return order
	}
	x, _, xErr := big.ParseFloat(plain(a), 10, precision, big.ToNearestEven)
	y, _, yErr := big.ParseFloat(plain(b), 10, precision, big.ToNearestEven)
	if xErr != nil || yErr != nil {
		return 0
	}
	return x.Cmp(y)
}

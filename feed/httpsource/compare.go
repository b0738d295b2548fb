package httpsource

import (
	"bytes"
	"cmp"
	"math/big"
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

// compareVersions orders two numbers, two RFC 3339 times or two other strings.
// Versions of different kinds count as equal, so that they hold nothing back.
func compareVersions(a, b gjson.Result) int {
	switch aNumeric, bNumeric := isNumeric(a), isNumeric(b); {
	case aNumeric && bNumeric:
		return compareNumbers(a, b)
	case aNumeric || bNumeric || a.Str == "" || b.Str == "":
		return 0
	}
	aTime, aErr := time.Parse(time.RFC3339, a.Str)
	bTime, bErr := time.Parse(time.RFC3339, b.Str)
	if aErr == nil && bErr == nil {
		return aTime.Compare(bTime)
	}
	return strings.Compare(a.Str, b.Str)
}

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

package record

import (
	"bytes"
	"cmp"
	"math/big"
	"regexp"
	"strings"
	"time"
)

// yearFirst matches the start of a time whose text sorts as the time does, within one zone.
var yearFirst = regexp.MustCompile(`^\d{4}[-/.]?\d\d[-/.]?\d\d($|\D+\d\d)`)

// IsVersion reports whether v has a known order: it is a number, or a time that
// starts with its year.
func IsVersion(v Value) bool {
	_, numeric := v.Number()
	return numeric || yearFirst.Match(v.Text())
}

// CompareVersions orders two numbers, or two times that start with their year.
// Versions that are missing, or of different kinds, count as equal, so that they
// hold nothing back.
func CompareVersions(a, b Value) int {
	x, aNumeric := a.Number()
	y, bNumeric := b.Number()
	switch {
	case aNumeric && bNumeric && x == y:
		return compareDigits(a.Text(), b.Text())
	case aNumeric && bNumeric:
		return cmp.Compare(x, y)
	case aNumeric || bNumeric:
		return 0
	}
	if aTime, ok := a.Time(); ok {
		if bTime, ok := b.Time(); ok {
			return aTime.Compare(bTime)
		}
	}
	if !IsVersion(a) || !IsVersion(b) {
		return 0
	}
	return bytes.Compare(a.Text(), b.Text())
}

// zonedLayouts are the ways in which ISO 8601 writes an offset from UTC.
var zonedLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// Time returns the moment that an ISO 8601 time with a zone names. A space may stand for the T.
func (v Value) Time() (time.Time, bool) {
	text := strings.Replace(string(v.Text()), " ", "T", 1)
	for _, layout := range zonedLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// compareDigits orders numbers that a float64 cannot tell apart, such as two nanoseconds.
func compareDigits(a, b []byte) int {
	const maxDigits, precision = 70, 256
	if bytes.Equal(a, b) || max(len(a), len(b)) > maxDigits {
		return 0
	}
	x, _, xErr := big.ParseFloat(string(a), 10, precision, big.ToNearestEven)
	y, _, yErr := big.ParseFloat(string(b), 10, precision, big.ToNearestEven)
	if xErr != nil || yErr != nil {
		return 0
	}
	return x.Cmp(y)
}

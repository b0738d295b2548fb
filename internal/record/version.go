package record

import (
	"bytes"
	"cmp"
	"math"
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

// Moment reads a clock: Unix time since 2001 in seconds or any finer unit, or
// ISO 8601, which is taken as UTC where it has no zone.
func (v Value) Moment() (time.Time, bool) {
	if seconds, ok := v.Number(); ok {
		for seconds >= 1e12 {
			seconds /= 1000
		}
		return time.UnixMilli(int64(math.Round(seconds * 1000))), seconds >= 1e9
	}
	if t, ok := v.Time(); ok {
		return t, true
	}
	t, err := time.Parse("2006-01-02T15:04:05", strings.Replace(string(v.Text()), " ", "T", 1))
	return t, err == nil
}

// IsFuture reports whether t is further ahead of now than two clocks may differ.
func IsFuture(t, now time.Time) bool { return t.After(now.Add(time.Minute)) }

// IsOutdated reports whether version is lower than the one held. A held time from
// the future gives way to one that is not, or it would freeze its key.
func IsOutdated(version, held Value, now time.Time) bool {
	if CompareVersions(version, held) >= 0 {
		return false
	}
	t, isTime := version.Moment()
	heldTime, holdsTime := held.Moment()
	return !isTime || !holdsTime || !IsFuture(heldTime, now) || IsFuture(t, now)
}

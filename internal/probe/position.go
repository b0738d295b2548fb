package probe

import (
	"math"
	"regexp"
	"strconv"

	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/internal/record"
)

// guessPosition looks in rows for two neighbouring columns of degrees. It
// answers only if one of them goes beyond 90, which shows it to be the longitude.
func guessPosition(rows []record.Value) httpsource.Position {
	if !mostly(rows, isRow) {
		return httpsource.Position{}
	}
	previous := math.Inf(1)
	for i := range min(len(itemsOf(rows[0])), keyFields) {
		switch span := degreeSpan(rows, strconv.Itoa(i)); {
		case span <= 90 && 90 < previous && previous <= 180:
			return httpsource.Position{Lat: strconv.Itoa(i), Lon: strconv.Itoa(i - 1)}
		case previous <= 90 && 90 < span && span <= 180:
			return httpsource.Position{Lat: strconv.Itoa(i - 1), Lon: strconv.Itoa(i)}
		default:
			previous = span
		}
	}
	return httpsource.Position{}
}

var degreesPattern = regexp.MustCompile(`^-?\d+\.\d{3,}$`)

// degreeSpan returns a column's largest magnitude, or infinity if its values
// are not written like coordinates.
func degreeSpan(rows []record.Value, column string) (span float64) {
	if !mostly(sample(rows), func(row record.Value) bool { return degreesPattern.Match(row.Get(column)) }) {
		return math.Inf(1)
	}
	for _, row := range rows {
		n, _ := row.Get(column).Number()
		span = max(span, math.Abs(n))
	}
	return span
}

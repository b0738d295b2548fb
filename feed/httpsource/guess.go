package httpsource

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// Keys are looked for among the first fields of the first records.
	keyDepth      = 3
	keyRecords    = 20
	keyCandidates = 200
)

// How much a field's name says that it is the key, from not at all to beyond doubt.
const (
	anyName = iota
	labelName
	referenceName // some id, perhaps of something else
	keyName
	ownIDName // bike_id, in a list called bikes
)

var (
	keyNames = []string{
		"id", "key", "uuid", "guid", "symbol", "ticker", "pair", "instid", "hex", "icao", "icao24", "mmsi",
		"vehicleid", "stationid", "bikeid", "deviceid",
	}
	referencePattern = regexp.MustCompile(`([_ -](?i:id)|[a-z](Id|ID))$`)
	labelPattern     = regexp.MustCompile(`(?i)(code|name|label|callsign|slug|number)$`)
	// Values that differ between records and also between polls make no key.
	changingName  = regexp.MustCompile(`(?i)time|date|updated|reported|price|count$|volume`)
	changingValue = regexp.MustCompile(`^(-?\d*[.,]\d+([eE].*)?|\d{4}-\d\d-\d\d[T ].*)$`)
	separators    = strings.NewReplacer("_", "", "-", "", " ", "")
)

func rankName(p path, listName string) int {
	name := p[len(p)-1]
	folded := fold(name)
	own := strings.TrimSuffix(fold(listName), "s") + "id"
	switch {
	case len(p) == 1 && listName != "" && folded == own:
		return ownIDName
	case slices.Contains(keyNames, folded):
		return keyName
	case referencePattern.MatchString(name):
		return referenceName
	case labelPattern.MatchString(name):
		return labelName
	}
	return anyName
}

// guessKey returns the field most likely to identify a record, or nil. The
// better its name, the more duplicates it is forgiven.
func guessKey(records []gjson.Result, listName string) (best path) {
	var bestScore []int
	for _, p := range scalarPaths(records) {
		rank, distinct := rankName(p, listName), countDistinct(records, p)
		share := float64(distinct) / float64(len(records))
		if share < 0.9 && (rank < keyName || share < 0.6) || rank < referenceName && !isSteady(records, p) {
			continue
		}
		// In twentieths, so that a few duplicates do not unseat an earlier field.
		score := []int{int(share + 0.1), rank, int(math.Ceil(share * 20)), -len(p)}
		if slices.Compare(score, bestScore) > 0 {
			best, bestScore = p, score
		}
	}
	return best
}

// isSteady reports whether a field that is not called an id could still be one:
// text or a leading integer, and no measurement or time.
func isSteady(records []gjson.Result, p path) bool {
	name := p[len(p)-1]
	return !changingName.MatchString(name) && mostly(records, func(record gjson.Result) bool {
		v := p.in(record)
		return !changingValue.MatchString(plain(v)) && (!isNumeric(v) || name == "0" || labelPattern.MatchString(name))
	})
}

// scalarPaths lists the paths to strings and numbers, in order of appearance.
func scalarPaths(records []gjson.Result) (found []path) {
	seen := map[string]bool{}
	var walk func(path, gjson.Result)
	walk = func(at path, v gjson.Result) {
		for key, child := range v.ForEach {
			switch p := at.child(nameOf(key)); {
			case len(found) == keyCandidates || !p.wellFormed():
			case child.IsObject() && len(p) < keyDepth:
				walk(p, child)
			case keyOf(child) != "" && !seen[p.String()]:
				seen[p.String()] = true
				found = append(found, p)
			}
		}
	}
	for _, record := range records[:min(len(records), keyRecords)] {
		if isContainer(record) {
			walk(nil, record)
		}
	}
	return found
}

func countDistinct(records []gjson.Result, p path) int {
	query, keys := p.query(), make(map[string]bool, len(records))
	for _, record := range records {
		if key := keyOf(get(record, query)); key != "" {
			keys[key] = true
		}
	}
	return len(keys)
}

// guessPosition looks in rows for two neighbouring columns of degrees. It
// answers only if one of them goes beyond 90, which shows it to be the longitude.
func guessPosition(rows []gjson.Result) Position {
	if !mostly(rows, gjson.Result.IsArray) {
		return Position{}
	}
	previous := math.Inf(1)
	for i := range min(len(rows[0].Array()), keyCandidates) {
		switch span := degreeSpan(rows, strconv.Itoa(i)); {
		case span <= 90 && 90 < previous && previous <= 180:
			return Position{Lat: strconv.Itoa(i), Lon: strconv.Itoa(i - 1)}
		case previous <= 90 && 90 < span && span <= 180:
			return Position{Lat: strconv.Itoa(i - 1), Lon: strconv.Itoa(i)}
		default:
			previous = span
		}
	}
	return Position{}
}

var degreesPattern = regexp.MustCompile(`^-?\d+\.\d{3,}$`)

// degreeSpan returns a column's largest magnitude, or infinity if its values
// are not written like coordinates.
func degreeSpan(rows []gjson.Result, column string) (span float64) {
	if !mostly(rows, func(row gjson.Result) bool { return degreesPattern.MatchString(get(row, column).Raw) }) {
		return math.Inf(1)
	}
	for _, row := range rows {
		span = max(span, math.Abs(get(row, column).Num))
	}
	return span
}

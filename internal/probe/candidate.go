package probe

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway-gateway/spillway/internal/record"
)

const (
	// Keys are looked for among the first fields of the first records.
	keyDepth   = 3
	keyRecords = 20
	keyFields  = 200
)

// A rank is how much a field's name and place say that it identifies its record.
type rank int

const (
	measurement rank = iota // a quantity, a time or a URL
	unknown                 // never chosen unaided
	label                   // describes the record, and will do if nothing identifies it
	leading                 // says nothing, but comes first
	identifier              // of something, perhaps the record
	plainKey                // id, symbol
	tracked                 // of a thing that moves: vehicle_id, mmsi
	ownID                   // bike_id, in a list called bikes
)

// A candidate is a field that might be the key.
type candidate struct {
	path   record.Path
	rank   rank
	first  bool     // it is its record's first field
	values []string // one for each record; empty where the field is missing
	lost   int      // records that it would lose, other than exact copies
}

// candidatesOf lists the records' fields, the best rank first.
func candidatesOf(records []record.Value, listName string) (candidates []*candidate) {
	for i, path := range scalarPaths(records) {
		c := &candidate{path: path, rank: rankName(path, listName), first: i == 0, values: valuesAt(sample(records), path)}
		switch {
		case c.rank < identifier && !c.isSteady(), mostly(c.values, isMeasured) && c.rank < plainKey:
			c.rank = measurement
		case c.rank != unknown || !c.first || c.isDescribing() || path[0] == "0" && c.countsRows():
		case mostly(c.values, func(v string) bool { return strings.Contains(strings.TrimSpace(v), " ") }):
			c.rank = label
		default:
			c.rank = leading
		}
		// Most fields fail within the sample, and need no look at the other records.
		if c.lost = countLost(c.values, records); 2*c.lost < len(c.values) && c.rank > measurement {
			c.values = valuesAt(records, path)
			c.lost = countLost(c.values, records)
		}
		candidates = append(candidates, c)
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return int(b.rank - a.rank) })
	return candidates
}

func valuesAt(records []record.Value, path record.Path) []string {
	values := make([]string, len(records))
	for i, v := range records {
		values[i] = string(path.In(v).Key())
	}
	return values
}

// countLost counts the records whose key is missing or repeats that of a different record.
func countLost(keys []string, records []record.Value) (lost int) {
	seen := make(map[string]record.Value, len(keys))
	for i, key := range keys {
		if earlier, repeated := seen[key]; records[i].IsEmpty() {
			continue
		} else if key == "" || repeated && !slices.Equal(earlier, records[i]) {
			lost++
		}
		seen[key] = records[i]
	}
	return lost
}

// countsRows reports whether the values are 0, 1, 2 and so on, or the same from 1.
func (c *candidate) countsRows() bool {
	start, _ := strconv.Atoi(c.values[0])
	for i, value := range c.values {
		if start > 1 || value != strconv.Itoa(start+i) {
			return false
		}
	}
	return true
}

func (c *candidate) isSteady() bool {
	return !changingName.MatchString(record.Fold(c.path[len(c.path)-1]))
}

func (c *candidate) isDescribing() bool {
	return describingName.MatchString(record.Fold(nameOf(c.path)))
}

func isMeasured(value string) bool { return changingValue.MatchString(value) }

// isReference reports whether the field is some thing's id, which a bare id beside it may not be.
func (c *candidate) isReference() bool {
	return c.rank == tracked || c.rank >= identifier && referenceName.MatchString(nameOf(c.path))
}

// isContainerID reports whether the field is the id of a part of the record, as location.id is.
func (c *candidate) isContainerID() bool {
	return containerName.MatchString(strings.TrimSuffix(record.Fold(nameOf(c.path)), "id"))
}

func (c *candidate) isBareID() bool { return record.Fold(nameOf(c.path)) == "id" }

// The patterns match folded names, but for those that need a word's boundary.
var (
	plainKeyName   = regexp.MustCompile(`^(id|key|uuid|guid|symbol|ticker|pair|instid|stationid)$`)
	trackedName    = regexp.MustCompile(`^(hex|icao|icao24|mmsi|imei|vin|(vehicle|bike|device|bus|train|unit|asset|tracker|vessel)(id|ref|no|number|code))$`)
	referenceName  = regexp.MustCompile(`([_ -](?i:id|ref)|[a-z](Id|ID|Ref))$`)
	identifierName = regexp.MustCompile(`(?i)^(id[_ -]|ident|(callsign|slug|serial|sku|isin|vehicle|device|[a-z]id|objectid)$)|(code|number)$`)
	labelName      = regexp.MustCompile(`(name|label|title|place)$`)
	describingName = regexp.MustCompile(`^(route|line|trip|block|shape|driver|operator|agency|origin|dest|direction|headsign|status|type|zip|post|phone|last|first|next|item|request)|journey|stop`)
	// containerName says how things are held or reported, and not what they are.
	containerName = regexp.MustCompile(`^(data|payload|(result|response|record|item|row|position|location|message|report)s?)$`)
	eventName     = regexp.MustCompile(`time|date|^(lat|lon|lng|latitude|longitude)$`)
	// Values that differ between records and also between polls make no key.
	changingName  = regexp.MustCompile(`time|date|updated|reported|price|count$|volume|speed|heading|bearing|^(lat|lon|lng|latitude|longitude)$`)
	changingValue = regexp.MustCompile(`^(-?\d*[.,]\d+([eE].*|, ?-?[\d.]+)?|\d{4}-\d\d-\d\d[T ].*|https?://.*|1\d{9}(\d{3})?)$`)
)

// nameOf returns a field's name, with its parent's if it says too little: vehicle.id is vehicle_id.
func nameOf(path record.Path) string {
	name := path[len(path)-1]
	if len(path) == 1 || slices.Contains([]string{"properties", "attributes", "fields"}, path[len(path)-2]) {
		return name
	}
	switch parent := path[len(path)-2]; strings.ToLower(name) {
	case "value":
		return parent
	case "id", "ref", "code", "name":
		return parent + "_" + name
	}
	return name
}

func rankName(path record.Path, listName string) rank {
	name := nameOf(path)
	folded := record.Fold(name)
	switch {
	case listName != "" && !containerName.MatchString(record.Fold(listName)) && folded == strings.TrimSuffix(record.Fold(listName), "s")+"id":
		return ownID
	case trackedName.MatchString(folded):
		return tracked
	case plainKeyName.MatchString(folded):
		return plainKey
	case describingName.MatchString(folded) && len(path) == 1 && referenceName.MatchString(name):
		return label // stop_id is the key in a table of stops
	case describingName.MatchString(folded):
		return unknown
	case referenceName.MatchString(name), identifierName.MatchString(name) && folded != "bid" && folded != "mid":
		return identifier
	case labelName.MatchString(folded):
		return label
	}
	return unknown
}

// scalarPaths lists the paths to strings and numbers, in order of appearance.
func scalarPaths(records []record.Value) (found []record.Path) {
	seen := map[string]bool{}
	var walk func(record.Path, record.Value)
	walk = func(at record.Path, v record.Value) {
		for step, child := range v.Steps() {
			switch path := at.Child(step); {
			case len(found) == keyFields || step == "":
			case child.Kind() == '{' && len(path) < keyDepth:
				walk(path, child)
			case len(child.Key()) > 0 && !seen[path.String()]:
				seen[path.String()] = true
				found = append(found, path)
			}
		}
	}
	for _, v := range records[:min(len(records), keyRecords)] {
		walk(nil, v)
	}
	return found
}

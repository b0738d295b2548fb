package httpsource

import (
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	latNames = []string{"lat", "latitude"}
	lonNames = []string{"lon", "lng", "long", "longitude"}
)

// positionDepth is how many objects deep coordinates are looked for.
const positionDepth = 3

// isPlace refuses (0,0), which is what sources send for a vehicle with no fix.
func isPlace(lat, lon float64) bool {
	return math.Abs(lat) <= 90 && math.Abs(lon) <= 180 && (lat != 0 || lon != 0)
}

func arePlace(lat, lon gjson.Result) bool {
	return isNumeric(lat) && isNumeric(lon) && isPlace(lat.Float(), lon.Float())
}

// holdsPlace looks for coordinates under their usual names, or as in GeoJSON.
func holdsPlace(v gjson.Result, depth int) bool {
	if !v.IsObject() || depth == 0 {
		return false
	}
	var lat, lon gjson.Result
	for key, value := range v.ForEach {
		switch name := strings.ToLower(key.Str); {
		case slices.Contains(latNames, name):
			lat = value
		case slices.Contains(lonNames, name):
			lon = value
		case name == "coordinates" && arePlace(get(value, "1"), get(value, "0")), holdsPlace(value, depth-1):
			return true
		}
	}
	return arePlace(lat, lon)
}

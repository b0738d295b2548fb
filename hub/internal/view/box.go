package view

import (
	"errors"
	"math"

	"github.com/spillway-gateway/spillway/internal/record"
)

// A point is where a record is. No record is at the zero point, which therefore
// stands for one that has not been looked up.
type point struct{ lon, lat float64 }

// nowhere is the point of a record without a position. No box contains it.
var nowhere = point{math.Inf(1), math.Inf(1)}

func (p point) exists() bool { return p != nowhere }

// A box includes its edges. With west above east it crosses the antimeridian.
type box struct{ west, south, east, north float64 }

func parseBox(list record.Value) (*box, error) {
	var edges []float64
	for _, edge := range list.Items() {
		degrees, ok := edge.Number()
		if edges = append(edges, degrees); !ok || len(edges) > 4 {
			edges = nil
			break
		}
	}
	if list.Kind() != '[' || len(edges) != 4 {
		return nil, errors.New("must be four numbers: west, south, east and north")
	}
	switch b := (box{edges[0], edges[1], edges[2], edges[3]}); {
	case math.Abs(b.west) > 180 || math.Abs(b.east) > 180:
		return nil, errors.New("must have its west and east, the first and third number, between -180 and 180")
	case math.Abs(b.south) > 90 || math.Abs(b.north) > 90:
		return nil, errors.New("must have its south and north, the second and fourth number, between -90 and 90")
	case b.south > b.north:
		return nil, errors.New("has its south above its north")
	default:
		return &b, nil
	}
}

func (b *box) contains(p point) bool {
	switch {
	case p.lat < b.south || p.lat > b.north:
		return false
	case b.west <= b.east:
		return b.west <= p.lon && p.lon <= b.east
	default:
		return b.west <= p.lon || p.lon <= b.east
	}
}

// An Extent is the smallest box around some points. Its zero value holds none.
type Extent struct {
	started bool
	plain   box
	// The longitudes nearest to 0 on each side, in case the box is narrower across the antimeridian.
	across box
}

// Add widens the extent to hold a point.
func (e *Extent) Add(lon, lat float64) {
	if !e.started {
		*e = Extent{true, box{lon, lat, lon, lat}, box{west: 180, east: -180}}
	}
	e.plain = box{min(e.plain.west, lon), min(e.plain.south, lat), max(e.plain.east, lon), max(e.plain.north, lat)}
	if lon >= 0 {
		e.across.west = min(e.across.west, lon)
	} else {
		e.across.east = max(e.across.east, lon)
	}
}

// BBox returns west, south, east and north, or nil without a point.
func (e *Extent) BBox() []float64 {
	if !e.started {
		return nil
	}
	b := e.plain
	if e.across.east+360-e.across.west < (b.east-b.west)/2 {
		b.west, b.east = e.across.west, e.across.east
	}
	return []float64{b.west, b.south, b.east, b.north}
}

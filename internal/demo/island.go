package demo

import "math"

// The fleet runs on an invented island in the open Atlantic, so that the demo
// needs no outside map.
const (
	centreLat = 46.2
	centreLon = -21.4

	blockMetres  = 110.0
	avenueEvery  = 3  // blocks; buses keep to avenues, which alone bridge the river
	islandBlocks = 24 // no land lies further than this from the centre

	equatorMetres = 40_075_017.0
)

// A point is a place on the street grid, in blocks east and south of the centre.
type point struct{ x, y float64 }

func (p point) plus(q point) point    { return point{p.x + q.x, p.y + q.y} }
func (p point) minus(q point) point   { return point{p.x - q.x, p.y - q.y} }
func (p point) times(f float64) point { return point{p.x * f, p.y * f} }

// metres bends the grid, as no real town is square, and returns the offset
// from the centre on the ground.
func (p point) metres() (east, south float64) {
	x := p.x + 0.14*p.y + 1.1*math.Sin(p.y/5.5)
	y := p.y - 0.12*p.x + 1.2*math.Sin(p.x/6.5+1)
	return x * blockMetres, y * blockMetres
}

func (p point) latLon() (lat, lon float64) {
	east, south := p.metres()
	return centreLat - 360*south/equatorMetres, centreLon + 360*east/worldMetres()
}

// worldMetres is the length of the island's parallel: on the ground there,
// the width and the height of the whole Mercator map.
func worldMetres() float64 { return equatorMetres * math.Cos(centreLat*math.Pi/180) }

// shore returns the point of the coast that lies at an angle from the centre.
func shore(angle float64) point {
	bays := 1 + 0.07*math.Sin(3*angle+1) + 0.05*math.Sin(5*angle) + 0.02*math.Sin(11*angle+2)
	ellipse := 1 / math.Hypot(math.Cos(angle)/21, math.Sin(angle)/15)
	return point{math.Cos(angle), math.Sin(angle)}.times(ellipse * bays)
}

// inland reports whether p is clear of the beach.
func (p point) inland() bool {
	coast := shore(math.Atan2(p.y, p.x))
	return math.Hypot(p.x, p.y) < math.Hypot(coast.x, coast.y)-0.5
}

// river returns the middle of the river, x blocks east of the centre.
func river(x float64) point { return point{x, 1.5 + 0.22*x + 2.2*math.Sin(x/4.2)} }

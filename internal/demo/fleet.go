package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

const (
	routeCount    = 36
	busesPerRoute = 8
	routeLegs     = 14 // avenue crossings from one terminus to the other

	// Each bus spends part of every shift at the depot, with no position, and
	// part off duty, absent from the reply.
	shift   = 20 * time.Minute
	atDepot = 30 * time.Second
	offDuty = 20 * time.Second
)

// A vehicle is one record of the simulated operator's reply.
type vehicle struct {
	ID         string  `json:"id"`
	Route      string  `json:"route"`
	Status     string  `json:"status"`
	Lat        float64 `json:"lat,omitzero"`
	Lon        float64 `json:"lon,omitzero"`
	Heading    *int    `json:"heading,omitzero"`
	SpeedKMH   int     `json:"speed_kmh"`
	Passengers int     `json:"passengers"`
}

// A bus drives its route out and back for ever. Where it is depends on the
// time alone, so the fleet needs no goroutine and no lock.
type bus struct {
	id, route string
	loop      []point // crossings, out and back
	start     float64 // legs into the loop at time zero
	pace      float64 // legs a second, on average
	phase     float64 // from 0 to 1; staggers traffic and shifts
}

type fleet []bus

func newFleet() fleet {
	random := rand.New(rand.NewPCG(3, 11)) //nolint:gosec // a simulation, the same at every start
	var buses fleet
	for route := range routeCount {
		loop := planRoute(random)
		for n := range busesPerRoute {
			buses = append(buses, bus{
				id:    fmt.Sprintf("bus-%d", 101+len(buses)),
				route: strconv.Itoa(route + 1),
				loop:  loop,
				start: (float64(n) + random.Float64()/2) / busesPerRoute * float64(len(loop)),
				pace:  (13 + 5*random.Float64()) / (avenueEvery * blockMetres),
				phase: random.Float64(),
			})
		}
	}
	return buses
}

// planRoute walks the avenues, mostly straight on and never over its own
// track, then returns the same way.
func planRoute(random *rand.Rand) []point {
	crossing := func() float64 { return float64(random.IntN(2*islandBlocks/avenueEvery)*avenueEvery - islandBlocks) }
	var out []point
	for step := (point{avenueEvery, 0}); len(out) <= routeLegs; {
		if len(out) == 0 {
			out = append(out, point{crossing(), crossing()})
		}
		if random.IntN(3) == 0 {
			step = point{-step.y, step.x}.times(float64(1 - 2*random.IntN(2)))
		}
		here := out[len(out)-1]
		switch next := here.plus(step); {
		case here.inland() && next.inland() && !slices.Contains(out, next):
			out = append(out, next)
		case random.IntN(20) == 0: // probably a dead end
			out = nil
		}
	}
	back := slices.Clone(out[1:routeLegs])
	slices.Reverse(back)
	return append(out, back...)
}

// at returns what the operator reports after the fleet has run for so long.
func (f fleet) at(elapsed time.Duration) []vehicle {
	vehicles := make([]vehicle, 0, len(f))
	for _, b := range f {
		switch intoShift := (elapsed + time.Duration(b.phase*float64(shift))) % shift; {
		case intoShift < offDuty:
		case intoShift < offDuty+atDepot:
			vehicles = append(vehicles, vehicle{ID: b.id, Route: b.route, Status: "at the depot"})
		default:
			vehicles = append(vehicles, b.report(elapsed.Seconds()))
		}
	}
	return vehicles
}

func (b bus) report(seconds float64) vehicle {
	const instant = 0.1 // seconds over which speed and heading are taken
	here := b.place(seconds)
	east, south := here.metres()
	nextEast, nextSouth := b.place(seconds + instant).metres()
	heading := int(360+math.Atan2(nextEast-east, south-nextSouth)*180/math.Pi) % 360
	lat, lon := here.latLon()
	return vehicle{
		ID: b.id, Route: b.route, Status: "in service",
		Lat:        math.Round(lat*1e6) / 1e6,
		Lon:        math.Round(lon*1e6) / 1e6,
		Heading:    &heading,
		SpeedKMH:   int(math.Hypot(nextEast-east, nextSouth-south) / instant * 3.6),
		Passengers: int(26 + 22*math.Sin(math.Floor(seconds/25)/3+40*b.phase)),
	}
}

func (b bus) place(seconds float64) point {
	traffic := 2 * math.Sin(seconds/5+20*b.phase) // seconds gained or lost
	legs := b.start + float64(len(b.loop)) + b.pace*(seconds+traffic)
	leg, part := math.Modf(legs)
	from, to := b.loop[int(leg)%len(b.loop)], b.loop[int(leg+1)%len(b.loop)]
	return from.plus(to.minus(from).times(part))
}

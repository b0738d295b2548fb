package scene

import (
	"fmt"
	"math/rand/v2"
)

// BusSize is the least size of data that holds a record of Buses.
const BusSize = 260

// Buses is a fleet of that many buses. Their records have the members of New
// York's GTFS-Realtime feed, and vary enough to compress no better than it does.
type Buses uint32

// AppendMembers is an event.Members.
func (b Buses) AppendMembers(dst []byte, number uint32) []byte {
	id := number % uint32(b)
	bus, report := rand.NewPCG(3, uint64(id)), rand.NewPCG(4, uint64(number))
	upTo := func(from *rand.PCG, n uint64) uint64 { return from.Uint64() % n }
	route := upTo(bus, 60)
	borough := "BMQS"[route%4]
	return fmt.Appendf(dst, `"vehicle_id":"MTA NYCT_%d","lat":40.%05d,"lon":-73.%05d,"bearing":%d.%05d,`+
		`"route_id":"%c%d","trip_id":"%cV_A6-Weekday-SDon-11%02d00_%c%d_%d","direction_id":%d,"stop_id":"%d","timestamp":%d`,
		4000+id%6000, 55_000+upTo(report, 35_000), 70_000+upTo(report, 30_000), upTo(report, 360), upTo(report, 100_000),
		borough, route, borough, upTo(bus, 60), borough, route, 100+upTo(bus, 800), upTo(bus, 2),
		100_000*(route%4+2)+upTo(report, 3000), 1_769_039_880+uint64(number/uint32(b))*30+upTo(report, 30))
}

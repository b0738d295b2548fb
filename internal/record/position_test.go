package record

import (
	"fmt"
	"testing"
)

const point = `{"type":"Point","coordinates":[2,1,300]}`

// places gives each record's longitude, latitude and heading, or "" if it must not be placed.
var places = map[string]string{
	`{"lat":1,"lon":2}`:                                                                          "2 1",
	`{"Latitude":"1.0","Longitude":" 2"}`:                                                        "2 1",
	`{"LAT":1,"LONG":2}`:                                                                         "2 1",
	`{"lat":null,"latitude":1,"lng":2}`:                                                          "2 1",
	`{"lat":"10,1","lon":"-20,1"}`:                                                               "-20.1 10.1",
	`{"location":{"latitude":1,"longitude":2}}`:                                                  "2 1",
	`{"vehicle":{"position":{"latitude":1,"longitude":2}}}`:                                      "2 1",
	`{"id":"b1","attributes":{"latitude":1,"longitude":2}}`:                                      "2 1",
	`{"id":"b1","coordinate":{"latitude":1,"longitude":2}}`:                                      "2 1",
	`{"craft_position":{"latitude":"1","longitude":"2"}}`:                                        "2 1",
	`{"MonitoredVehicleJourney":{"Bearing":"5","VehicleLocation":{"Latitude":1,"Longitude":2}}}`: "2 1 5",
	`{"garage":{"lat":5,"lon":5},"lastPosition":{"lat":1,"lon":2}}`:                              "2 1",
	`{"properties":{"lat":5,"lon":5},"geometry":` + point + `}`:                                  "2 1",
	`{"geometry":null,"properties":{"lat":1,"lon":2}}`:                                           "2 1",

	point: "2 1",
	`{"geometry":{"type":"Polygon","coordinates":[[[1,0],[3,0],[3,2],[1,0]]]}}`:        "2 1",
	`{"type":"LineString","coordinates":[[177,-17],[-179,-17]]}`:                       "179 -17",
	`{"type":"LineString","coordinates":[[179,-17],[180,-17],[-180,-17],[-177,-17]]}`:  "-179 -17",
	`{"type":"LineString","coordinates":[[-100,-17],[120,-17]]}`:                       "10 -17",
	`{"attributes":{"course":7},"geometry":{"x":2,"y":1}}`:                             "2 1 7",
	`{"geometry":{"x":-8131340.55,"y":4985356.99,"spatialReference":{"wkid":102100}}}`: "-73.045 40.817",
	`{"geo":"10.1, 20.1"}`:                        "20.1 10.1",
	`{"Coordonnées géographiques":"48.86, 2.27"}`: "2.27 48.86",
	`{"plats":"(59.3293,18.0686)"}`:               "18.069 59.329",
	`{"the_geom":"POINT (2.5 1.5)"}`:              "2.5 1.5",

	`{"lat":1,"lon":2,"bearing":0}`:                         "2 1 0",
	`{"lat":1,"lon":2,"course":5,"heading":360}`:            "2 1 0",
	`{"lat":1,"lon":2,"bearing":-90}`:                       "2 1 270",
	`{"lat":1,"lon":2,"heading":511,"course":90}`:           "2 1 90",
	`{"lat":1,"lon":2,"heading":511,"course":3600}`:         "2 1",
	`{"lat":1,"lon":2,"course":-1}`:                         "2 1",
	`{"position":{"lat":1,"lon":2},"track":"90"}`:           "2 1 90",
	`{"geometry":` + point + `,"properties":{"course":45}}`: "2 1 45",

	`null`: "", `"text"`: "", `[1,2]`: "", `{"lat":1}`: "",
	`{"lat":null,"lon":null}`:                           "",
	`{"lat":"","lon":2}`:                                "",
	`{"lat":true,"lon":2}`:                              "",
	`{"lat":0,"lon":0}`:                                 "",
	`{"lat":91,"lon":181}`:                              "",
	`{"lat":1,"lon":2,"l\u0061t":50}`:                   "",
	`{"pos":{"lat":1,"lon":2},"pos":{"lat":5,"lon":5}}`: "",
	`{"destination":{"lat":1,"lon":2}}`:                 "",
	`{"pickupLocation":{"lat":1,"lon":2}}`:              "",
	`{"a":{"lat":1,"lon":2},"b":{"lat":5,"lon":5}}`:     "",
	`{"lat":0,"lon":0,"garage":{"lat":5,"lon":5}}`:      "",
	`{"position":null,"garage":{"lat":5,"lon":5}}`:      "",
	`{"coordinates":[1,2]}`:                             "",
	`{"spread":"10.1, 20.1"}`:                           "",
	`{"position":{"x":2,"y":1}}`:                        "",
	`{"geometry":{"x":-8131340.55,"y":4985356.99}}`:     "",
	`{"type":"Point","coordinates":[]}`:                 "",
	`{"type":"LineString","coordinates":[[1,2],null]}`:  "",
}

func describe(p Position, ok bool) string {
	switch {
	case !ok:
		return ""
	case p.HasHeading:
		return fmt.Sprintf("%.5g %.5g %.5g", p.Lon, p.Lat, p.Heading)
	}
	return fmt.Sprintf("%.5g %.5g", p.Lon, p.Lat)
}

func TestSearchPlacesWhatIsBeyondDoubt(t *testing.T) {
	for record, want := range places {
		if got := describe(new(Locator).Locate([]byte(record))); got != want {
			t.Errorf("%s is at %q, want %q", record, got, want)
		}
	}
}

func TestPathsReplaceTheSearch(t *testing.T) {
	for _, c := range []struct{ lat, lon, heading, record, want string }{
		{"2", "1", "3", `["id",2,1,90]`, "2 1 90"},
		{"2", "1", "3", `["id",null,null,90]`, ""},
		{"at.0.y", "at.0.x", "", `{"at":[{"x":2,"y":1}],"lat":50,"lon":50}`, "2 1"},
		{"at.0.y", "at.0.x", "", `{"lat":50,"lon":50}`, ""},
		{"geo.1", "geo.0", "", `{"geo":"10.1, 20.1"}`, "10.1 20.1"},
		{"y", "x", "", `{"x":2,"y":1,"x":3}`, ""},
		{"p.y", "p.x", "", `{"p":{"x":2,"y":1,"y":3}}`, ""},
		{"", "", "dir", `{"lat":1,"lon":2,"track":5,"dir":7}`, "2 1 7"},
	} {
		l, err := NewLocator(c.lat, c.lon, c.heading)
		if got := describe(l.Locate([]byte(c.record))); err != nil || got != c.want {
			t.Errorf("%s is at %q, %v; want %q", c.record, got, err, c.want)
		}
	}
	for _, lon := range []string{"", "a..b"} {
		if _, err := NewLocator("lat", lon, ""); err == nil {
			t.Errorf("the lon %q was accepted", lon)
		}
	}
}

var usual = []struct {
	name    string
	locator Locator
	record  string
}{
	{"flat", Locator{}, `{"lat":47.376887,"lon":8.541694,"heading":270,"speed":12.5,"route":"7","ts":1798790000000}`},
	{"paths", Locator{Lat: Path{"y"}, Lon: Path{"x"}}, `{"y":47.376887,"x":8.541694,"heading":270,"speed":12.5,"route":"7","ts":1798790000000}`},
	{"row", Locator{Path{"6"}, Path{"5"}, Path{"10"}}, `["4b1815","SWR9W   ","Switzerland",1,1,8.5417,47.3769,900.5,false,80.1,270.5,0,null,950,"1000",false,0]`},
	{"feature", Locator{}, `{"type":"Feature","properties":{"mmsi":"1","course":50},"geometry":{"type":"Point","coordinates":[174.6985,-36.7503]}}`},
}

func TestUsualRecordsTakeNoAllocation(t *testing.T) {
	for _, c := range usual {
		record := []byte(c.record)
		if n := testing.AllocsPerRun(10, func() { c.locator.Locate(record) }); n > 0 {
			t.Errorf("%s: %v allocations", c.name, n)
		}
	}
}

func BenchmarkLocate(b *testing.B) {
	for _, c := range usual {
		b.Run(c.name, func(b *testing.B) {
			record := []byte(c.record)
			for b.Loop() {
				if _, ok := c.locator.Locate(record); !ok {
					b.Fatal("not placed")
				}
			}
		})
	}
}

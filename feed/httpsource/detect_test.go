package httpsource

import (
	"fmt"
	"strings"
	"testing"
)

func detected(body []byte, hint Shape) string {
	shape, reply, err := Detect(body, hint)
	if err != nil {
		return render(nil, err)
	}
	return strings.TrimSpace(fmt.Sprintf("%s records=%s key=%s keys=%d %s %s",
		shape.Format, shape.Records, shape.Key, len(reply.Records), shape.Position.Lat, shape.Position.Lon))
}

func TestDetect(t *testing.T) {
	for _, c := range []parseCase{
		{"the largest list", Shape{}, `{"links":[{"id":1}],"data":{"cars":[{"trip_id":1,"id":5,"car_id":3},{"trip_id":2,"id":6,"car_id":4}]}}`,
			"json records=data.cars key=car_id keys=2"},
		{"a list of one", Shape{}, `{"data":{"cars":[{"id":1,"stops":[{"id":1},{"id":2}]}]}}`, "json records=data.cars key=id keys=1"},
		{"a list behind its metadata", Shape{}, `[{"page":1},[{"id":1},{"id":2}]]`, "json records=1 key=id keys=2"},
		{"a name over a reference", Shape{}, `[{"lastId":1,"symbol":"A"},{"lastId":2,"symbol":"B"}]`, "json records= key=symbol keys=2"},
		{"a nested key", Shape{}, `{"features":[{"properties":{"mmsi":1}},{"properties":{"mmsi":2}}]}`,
			"json records=features key=properties.mmsi keys=2"},
		{"a few duplicates", Shape{}, `[{"id":1},{"id":1},{"id":2}]`, "json records= key=id keys=2"},
		{"rows with a position", Shape{}, `{"s":[["a",7,-120.123,45.123],["b",8,3.456,5.678]]}`, "json records=s key=0 keys=2 3 2"},
		{"rows whose position is ambiguous", Shape{}, `[["a",20.123,45.123],["b",3.456,5.678]]`, "json records= key=0 keys=2"},
		{"keyed by name", Shape{}, `{"A":{"id":1},"B":{"id":2}}`, "json records= key= keys=2"},
		{"one name in an envelope", Shape{}, `{"error":[],"result":{"A":{"a":[1],"b":[2],"c":[3],"o":"4"}}}`, "json records=result key= keys=1"},
		{"numbers", Shape{}, `{"base":"USD","rates":{"EUR":0.9,"JPY":150}}`, "json records=rates key= keys=2"},
		{"a dot in a name", Shape{}, `{"v1.0":[{"id":1}]}`, `json records=v1\.0 key=id keys=1`},
		{"a name like a variable", Shape{}, `{"${HOME}[0]":[{"id":1}]}`, `json records=\$\{HOME}\[0] key=id keys=1`},
		{"a given key", Shape{Key: "n"}, `{"r":[{"id":1,"n":5},{"id":2,"n":5}]}`, "json records=r key=n keys=1"},
		{"given records", Shape{Records: "a"}, `{"a":[{"id":1}],"b":[{"id":1},{"id":2}]}`, "json records=a key=id keys=1"},
		{"CSV", Shape{}, "Quakes\ntime;mag;place\n2026-01-01T00:00;1,5;x\n2026-01-02T00:00;2,5;y\n", "csv records= key=place keys=2"},
		{"GTFS-Realtime", Shape{}, dataset(vehicle("1", 1, 2)), "gtfs-rt records= key= keys=1"},
		{"GTFS-Realtime without vehicle ids", Shape{}, dataset(vehicle("", 1, 2)), "gtfs-rt records= key=entity_id keys=1"},

		{"only measurements", Shape{}, `{"meta":{"a":1},"r":[{"time":"a","t":1.5,"n":1},{"time":"b","t":2.5,"n":2}]}`, "error: name the key"},
		{"an empty list", Shape{}, `{"data":{"cars":[]}}`, "error: no records"},
		{"an error body", Shape{}, `{"success":false,"message":{"m":["no"]},"result":[]}`, "error: reports an error"},
		{"text", Shape{}, "Not found", "error: not JSON, CSV or GTFS-Realtime"},
	} {
		t.Run(c.name, func(t *testing.T) { expect(t, detected([]byte(c.body), c.shape), c.want) })
	}
}

func TestDetectKey(t *testing.T) {
	for body, want := range map[string]string{
		`{"price":1.0}`:                          `json   A={"price":1.0}`,
		`{"error":[],"result":{"A":{"p":1}}}`:    `json result  A={"p":1}`,
		`{"data":[{"symbol":"A","p":1}]}`:        `json data symbol A={"symbol":"A","p":1}`,
		`{"p":1,"trades":[{"id":1},{"id":2}]}`:   `json   A={"p":1,"trades":[{"id":1},{"id":2}]}`,
		"symbol,p\nA,1\n":                        `csv  symbol A={"symbol":"A","p":1}`,
		`{"code":-1121,"msg":"Invalid symbol."}`: "error: reports an error",
	} {
		shape, reply, err := DetectKey([]byte(body), "A", Shape{})
		got := render(reply, err)
		if err == nil {
			got = fmt.Sprintf("%s %s %s %s", shape.Format, shape.Records, shape.Key, got)
		}
		expect(t, got, want)
	}
}

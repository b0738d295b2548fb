package httpsource

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// capture reads a reply recorded from a real API. These are not part of the
// project, so the test is skipped without them.
func capture(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("FEED_CAPTURES"), "../../../shared/feeds"), name))
	if err != nil {
		t.Skip(err)
	}
	return data
}

func TestCapturesAreDetectedWithTheirDigitsIntact(t *testing.T) {
	for name, want := range map[string]string{
		"gtfsrt-nyc-bus.pb":       "gtfs-rt records= key= keys=3018",
		"gtfsrt-seattle.pb":       "gtfs-rt records= key= keys=510",
		"gtfsrt-series/1.pb":      "gtfs-rt records= key= keys=19",
		"gtfsrt-series/2.pb":      "gtfs-rt records= key= keys=20",
		"gtfsrt-series/3.pb":      "gtfs-rt records= key= keys=19",
		"gtfsrt-series/4.pb":      "gtfs-rt records= key= keys=0",
		"gbfs-tier-series/1.json": "json records=data.bikes key=bike_id keys=844",
		"gbfs-tier-series/2.json": "json records=data.bikes key=bike_id keys=841",
		"gbfs-tier-series/3.json": "json records=data.bikes key=bike_id keys=842",
		"gbfs-tier-series/4.json": "json records=data.bikes key=bike_id keys=840",
		"opensky-states.json":     "json records=states key=0 keys=5485 6 5",
		"dump1090-aircraft.json":  "json records=aircraft key=hex keys=83",
		"usgs-all-day.geojson":    "json records=features key=id keys=151",
		"usgs-all-day.csv":        "csv records= key=id keys=358",
		"binance-24hr.json":       "json records= key=symbol keys=595",
		"poloniex-keyed.json":     "json records= key= keys=101",
		"kraken-one-symbol.json":  "json records=result key= keys=1",
		"coinsbit-error-200.json": "error: reports an error",
	} {
		t.Run(name, func(t *testing.T) {
			body := capture(t, name)
			expect(t, detected(body, Shape{}), want)
			var rest bytes.Buffer
			if _, reply, err := Detect(body, Shape{}); err == nil && json.Compact(&rest, body) == nil {
				for _, record := range reply.Records {
					at := bytes.Index(rest.Bytes(), record.Data)
					if at < 0 {
						t.Fatalf("not in the reply as it came: %s", record.Data)
					}
					rest.Next(at)
				}
			}
		})
	}
}

func TestSeattleVehicleKeepsItsRealPosition(t *testing.T) {
	reply, err := mustParser(t, Shape{}).Parse(capture(t, "gtfsrt-seattle.pb"))
	if err != nil {
		t.Fatal(err)
	}
	record := reply.record(reply.index["302"])
	if int(record.Get("lat").Num) != 47 || int(record.Get("lon").Num) != -122 || reply.Duplicates != 12 {
		t.Errorf("%d duplicates, and 302 is %s", reply.Duplicates, record.Raw)
	}
}

package demo

import (
	"encoding/xml"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func byID(vehicles []vehicle) map[string]vehicle {
	index := make(map[string]vehicle, len(vehicles))
	for _, v := range vehicles {
		index[v.ID] = v
	}
	return index
}

func TestBusesMoveAsTheyReport(t *testing.T) {
	buses := newFleet()
	for _, elapsed := range []time.Duration{0, time.Minute, shift, 400 * 24 * time.Hour} {
		now, next := buses.at(elapsed), byID(buses.at(elapsed+100*time.Millisecond))
		if len(byID(now)) != len(now) || len(now) < len(buses)*9/10 {
			t.Fatalf("at %v: %d records with %d ids, of %d buses", elapsed, len(now), len(byID(now)), len(buses))
		}
		for _, v := range now {
			after := next[v.ID]
			if v.Heading == nil || after.Heading == nil || v.SpeedKMH < 20 {
				continue
			}
			north := (after.Lat - v.Lat) / 360 * equatorMetres
			east := (after.Lon - v.Lon) / 360 * worldMetres()
			speed, heading := math.Hypot(north, east)*36, math.Atan2(east, north)*180/math.Pi
			if math.Abs(speed-float64(v.SpeedKMH)) > 7 || math.Abs(math.Remainder(heading-float64(*v.Heading), 360)) > 15 {
				t.Errorf("at %v: %s reports %d km/h towards %d°, but moves %.0f km/h towards %.0f°",
					elapsed, v.ID, v.SpeedKMH, *v.Heading, speed, heading)
			}
		}
	}
}

func TestEachShiftDeletesABusAndLeavesItWithoutAPosition(t *testing.T) {
	bus := newFleet()[:1]
	seconds := map[string]time.Duration{}
	for elapsed := time.Duration(0); elapsed < shift; elapsed += time.Second {
		switch reply := bus.at(elapsed); {
		case len(reply) == 0:
			seconds["absent"] += time.Second
		case reply[0].Lat == 0:
			seconds["unplaced"] += time.Second
		}
	}
	if seconds["absent"] != offDuty || seconds["unplaced"] != atDepot {
		t.Errorf("got %v, want absent for %v and unplaced for %v", seconds, offDuty, atDepot)
	}
}

func getTile(path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	routes(new(upstream)).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/demo/api/tiles/"+path, nil))
	return reply
}

func TestTilesLieUnderTheBuses(t *testing.T) {
	const level = 16
	place := point{6, -9}
	lat, lon := place.latLon()
	x := int((0.5 + lon/360) * (1 << level))
	y := int((1 - math.Log(math.Tan(math.Pi/4+lat*math.Pi/360))/math.Pi) / 2 * (1 << level))

	var tile struct {
		ViewBox string `xml:"viewBox,attr"`
	}
	if err := xml.Unmarshal(getTile(fmt.Sprintf("%d/%d/%d", level, x, y)).Body.Bytes(), &tile); err != nil {
		t.Fatal(err)
	}
	var left, top, size float64
	if _, err := fmt.Sscan(tile.ViewBox, &left, &top, &size); err != nil {
		t.Fatal(err)
	}
	if east, south := place.metres(); east < left || east > left+size || south < top || south > top+size {
		t.Errorf("the view box %s misses (%.0f, %.0f)", tile.ViewBox, east, south)
	}
}

func TestThereIsNoTileAtABadAddress(t *testing.T) {
	for _, path := range []string{"-1/0/0", "23/0/0", "1/x/0", "1/0/0.png", "1/0"} {
		if code := getTile(path).Code; code != http.StatusNotFound {
			t.Errorf("%s: status %d, want 404", path, code)
		}
	}
}

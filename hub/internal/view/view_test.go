package view

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/keyed"
	"github.com/spillway-gateway/spillway/internal/record"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

func holds(t testing.TB, text, key, data string) bool {
	t.Helper()
	v, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return Filter{View: v}.Holds(&Record{Key: key, Data: []byte(data), Locator: new(record.Locator)})
}

var verdicts = []struct {
	view    string
	in, out []string
}{
	{`{"bbox":[170,-10,-170,10]}`, []string{`{"lon":170,"lat":10}`, `{"lon":-175,"lat":0}`}, []string{`{"lon":0,"lat":1}`, `{"lon":175,"lat":11}`, `{}`}},
	{`{"placed":false}`, []string{`{"lon":0,"lat":0}`, `7`}, []string{`{"lon":1,"lat":1}`}},
	{`{"where":{"a":7}}`, []string{`{"a":7}`, `{"a":"7"}`, `{"a":7.0}`, `{"a":0.7e1}`}, []string{`{"a":70}`, `{"a":"07"}`, `{"a":[7]}`, `{"a":7,"a":7}`, `{}`}},
	{`{"where":{"a":["1000","1.50",true,null]}}`, []string{`{"a":1e3}`, `{"a":1.5}`, `{"a":true}`, `{"a":null}`}, []string{`{"a":"1e3"}`, `{"a":"1.5"}`, `{"a":"true"}`, `{}`}},
	{`{"where":{"a":9007199254740993}}`, []string{`{"a":"9007199254740993"}`}, []string{`{"a":9007199254740992}`}},
	{`{"where":{"a.0":"é"}}`, []string{`{"a":["\u00e9"]}`}, []string{`{"a":"é"}`}},
	{`{"where":{"a":{"gt":0,"lte":10,"not":[5]}}}`, []string{`{"a":10}`, `{"a":"9"}`}, []string{`{"a":0}`, `{"a":5}`, `{"a":"x"}`, `{"a":null}`, `{}`}},
	{`{"where":{"a":{"not":"x"}}}`, []string{`{"a":"y"}`, `{"a":null}`}, []string{`{"a":"x"}`, `{}`}},
	{`{"where":{"a":{"gte":"2027-01-01T10:00:00Z"}}}`, []string{`{"a":"2027-01-01T09:00:00-01:00"}`}, []string{`{"a":"2027-01-01T10:30:00+01:00"}`, `{"a":3000}`}},
	{`{"where":{"a":[]}}`, nil, []string{`{"a":1}`}},
	{`{"keys":[]}`, nil, []string{`1`}},
	{`{"keys":[7],"where":{}}`, []string{`1`}, nil},
}

func TestWhatIsInAView(t *testing.T) {
	for _, v := range verdicts {
		for _, data := range slices.Concat(v.in, v.out) {
			if got := holds(t, v.view, "7", data); got != slices.Contains(v.in, data) {
				t.Errorf("%s holds %s: %v", v.view, data, got)
			}
		}
	}
}

func TestASampleIsItsShareAndPartOfALargerOne(t *testing.T) {
	count := 0
	for i := range 10_000 {
		if key := fmt.Sprint("bus-", i); holds(t, `{"sample":0.1}`, key, "1") {
			if count++; !holds(t, `{"sample":0.2}`, key, "1") {
				t.Fatalf("%s is not in the larger sample", key)
			}
		}
	}
	if count < 900 || count > 1100 {
		t.Errorf("a tenth of 10,000 keys is %d", count)
	}
}

func TestABadViewIsRefusedWithTheCause(t *testing.T) {
	for text, mention := range map[string]string{
		`null`: "JSON object", `{"keys":[],"keys":[]}`: "repeats no name", `{"Keys":[]}`: "unknown", `{"keys":null}`: "list",
		`{"bbox":[1,2,3]}`: "four numbers", `{"bbox":[1,5,2,4]}`: "south above", `{"bbox":[47,100,48,101]}`: "-90 and 90",
		`{"where":{"a":{"eq":1}}}`: `"eq" is unknown`, `{"where":{"a":{}}}`: "at least one", `{"where":{"a..b":1}}`: "empty name",
		`{"where":{"a":[[1]]}}`: "must be a string", `{"where":{"a":{"gt":true}}}`: "number", `{"sample":0}`: "above 0",
		`{"keys":[` + strings.Repeat("1,", ackproto.MaxViewValues) + `1]}`: "too_big",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%.40s gave %v, want %q", text, err, mention)
		}
	}
}

// Whatever parses, the index finds a record exactly when the view holds it.
func FuzzView(f *testing.F) {
	for _, v := range verdicts {
		for _, data := range slices.Concat(v.in, v.out) {
			f.Add(v.view, data)
		}
	}
	f.Fuzz(func(t *testing.T, text, data string) {
		v, err := Parse([]byte(text))
		events, bad := wirefmt.CheckEvents([]ackproto.Event{{Key: "7", Data: []byte(data)}})
		if err != nil || bad != nil {
			return
		}
		state := keyed.New(1, 1)
		index := NewIndex(state, new(record.Locator))
		r := index.NewReader(func() {})
		defer r.Close()
		for r.SetFilter(Filter{View: v}); r.Changing(); {
			r.Step()
		}
		events[0].Seq = 1
		slot, entry, old := state.Put(&events[0], append(events[0].Append(nil), ','), "", 0)
		if index.Changed(slot, "7", entry, old); (r.Waiting() == 1) != holds(t, text, "7", string(events[0].Data)) {
			t.Errorf("%d events wait", r.Waiting())
		}
	})
}

func TestASlotSetAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var set slotSet
	want := map[int32]bool{}
	for i := range 40_000 {
		if slot := random.Int32N(2000); random.IntN(40_000) > i {
			*set.add(slot) |= held
			want[slot] = true
		} else if had := set.remove(slot); (had == held) != want[slot] {
			t.Fatalf("slot %d had the marks %b", slot, had)
		} else {
			delete(want, slot)
		}
	}
	if got := slices.Sorted(set.all()); !slices.Equal(got, slices.Sorted(maps.Keys(want))) || len(set.entries) > 16*len(got)+64 {
		t.Errorf("the set has %d slots in %d entries, want %d", len(got), len(set.entries), len(want))
	}
}

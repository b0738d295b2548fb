package wirefmt_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

var sampleData = []string{
	`{"a":[1,-0.5e+10,0,2E-3,true,false,null],"b":{},"c":[[]],"":""}`,
	"{ \"stop\" : \"Main St\",\r\n\t\"n\" : [ 1 , 2 ] }",
	`"a long text with é, \"quotes\", \\ \/ \b\f\n\r\t and \u00e9\uD83D at every offset"`,
	`-10.01`,
}

// wantAsTheLibrary checks that data is taken, and compacted, exactly as encoding/json would.
func wantAsTheLibrary(t *testing.T, data []byte) {
	var want bytes.Buffer
	valid := json.Compact(&want, data) == nil && utf8.Valid(data)
	events, err := wirefmt.CheckEvents([]ackproto.Event{{Data: data}})
	switch {
	case err != nil && strings.Contains(err.Error(), "nests deeper"):
		if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= ackproto.MaxDepth {
			t.Fatalf("%q: %v", data, err)
		}
	case valid != (err == nil):
		t.Fatalf("%q: got %v; valid: %v", data, err, valid)
	case valid && !bytes.Equal(events[0].Data, want.Bytes()):
		t.Fatalf("%q: got %q, want %q", data, events[0].Data, want.Bytes())
	}
}

func TestDamagedDataIsJudgedAsTheLibraryWould(t *testing.T) {
	const damage = "\x00\x1f \n\"\\/,:[]{}019+-.eEtfnu\x7f\xa2"
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		data := []byte(sampleData[random.IntN(len(sampleData))])
		for range random.IntN(3) {
			at := random.IntN(len(data))
			if random.IntN(2) == 0 {
				data = slices.Insert(data, at, damage[random.IntN(len(damage))])
			} else {
				data = slices.Delete(data, at, at+1)
			}
		}
		wantAsTheLibrary(t, data)
		wantAsTheLibrary(t, data[:random.IntN(len(data))])
	}
}

func FuzzData(f *testing.F) {
	for _, data := range sampleData {
		f.Add([]byte(data))
	}
	f.Fuzz(wantAsTheLibrary)
}

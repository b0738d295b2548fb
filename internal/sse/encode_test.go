package sse

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spillway-gateway/spillway/hub"
)

// Whatever a publisher writes, each event is one id and one line of data.
func FuzzEncodeRuns(f *testing.F) {
	f.Add(`"}\"\\"`)
	f.Add("{\"a\":[{},\r\n\n{\"b\":\"{\"}]}")
	f.Fuzz(func(t *testing.T, data string) {
		if !json.Valid([]byte(data)) || !utf8.ValidString(data) {
			return
		}
		event := func(seq string) string { return `{"seq":` + seq + `,"ts":1,"data":` + data + `}` }
		runs := [][]byte{[]byte(event("9") + "," + event("10") + ","), []byte(event("11"))}
		var want string
		for _, seq := range []string{"9", "10", "11"} {
			want += "id: e:" + seq + "\ndata: " + strings.NewReplacer("\r", "", "\n", "").Replace(event(seq)) + "\n\n"
		}
		if got := string(encodeRuns(&hub.Message{Runs: runs}, "e")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

package httpapi_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // a Builder takes everything
	_ = w.Close()
	return out.String()
}

func TestAGzipPublishIsBoundedByItsInflatedSize(t *testing.T) {
	const limit = 1 << 20
	g := harness.Start(t, "limits: {message_bytes: 1MiB}")
	publish := func(body string) reply { return call(t, g, "POST /v1/topics/a", body, "Content-Encoding", "gzip") }
	publish(gzipped(eventOf(limit))).want(t, http.StatusOK, `"last":1`)
	publish(gzipped(anEvent)+gzipped(anEvent)).want(t, http.StatusOK, `"last":3`)

	publish(gzipped(eventOf(limit+1))).wantRefusal(t, ackproto.TooBig, "limits.message_bytes")
	whole := gzipped(anEvent)
	for _, damaged := range []string{"", anEvent, whole[:len(whole)-1], whole[:len(whole)-8] + "\x00\x00\x00\x00" + whole[len(whole)-4:], whole + "x"} {
		publish(damaged).wantRefusal(t, ackproto.BadRequest, "gzip")
	}
	if topic := g.Topic("a"); topic.Seq != 3 {
		t.Errorf("%d events were published, want 3", topic.Seq)
	}
}

func TestReadsAndPagesAreCompressedForThoseWhoAsk(t *testing.T) {
	g := harness.Start(t, "")
	g.Publish("small", 1)
	g.Publish("medium", strings.Repeat("x", 2<<10))
	g.Publish("large", strings.Repeat("x", 200<<10))
	for _, route := range []string{"GET /v1/topics/medium", "GET /v1/topics/large", "GET /console", "GET /client/link.js"} {
		plain := call(t, g, route, "").want(t, http.StatusOK).wantHeader(t, "Content-Encoding", "")
		packed := call(t, g, route, "", "Accept-Encoding", "gzip, br").wantHeader(t, "Content-Encoding", "gzip").wantHeader(t, "Vary", "Accept-Encoding")
		inflater, err := gzip.NewReader(strings.NewReader(packed.body))
		if err != nil {
			t.Fatal(err)
		}
		if text, err := io.ReadAll(inflater); err != nil || string(text) != plain.body || len(packed.body) >= len(text) {
			t.Errorf("%s: %d bytes gave %d, want %d (%v)", route, len(packed.body), len(text), len(plain.body), err)
		}
	}
	call(t, g, "GET /v1/topics/small", "", "Accept-Encoding", "gzip").wantHeader(t, "Content-Encoding", "")
	call(t, g, "GET /v1/topics/large", "", "Accept-Encoding", "gzip;q=0").wantHeader(t, "Content-Encoding", "")
	tag := call(t, g, "GET /console", "", "Accept-Encoding", "gzip").header.Get("ETag")
	call(t, g, "GET /console", "", "Accept-Encoding", "gzip", "If-None-Match", tag).want(t, http.StatusNotModified)
}

func TestTheOperatorsListsAreCompressedAndNotCached(t *testing.T) {
	g := harness.Start(t, "")
	for i := range 10 {
		g.Publish(strings.Repeat("t", 100+i), 1)
	}
	for _, route := range []string{"GET /v1/topics", "GET /v1/stats"} {
		call(t, g, route, "", "Accept-Encoding", "gzip").wantHeader(t, "Content-Encoding", "gzip").wantHeader(t, "Cache-Control", "no-store")
	}
}

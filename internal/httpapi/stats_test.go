package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/jetstream/natstest"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestStatsCountEventsThatEachOpenATopic(t *testing.T) {
	g := harness.Start(t, "topics: [{match: '*', policy: disconnect}]")
	for i := range 60 {
		call(t, g, fmt.Sprintf("POST /v1/topics/t%d", i), anEvent).want(t, http.StatusOK)
	}
	stats := decode[struct {
		Rate    float64
		Topics  int
		Busiest []hub.TopicStatus
	}](t, call(t, g, "GET /v1/stats", ""))
	var listed float64
	for _, topic := range stats.Busiest {
		listed += topic.Rate
	}
	if stats.Topics != 60 || len(stats.Busiest) != 50 || listed <= 0 || stats.Rate < listed-1e-9 {
		t.Errorf("%d topics at %v a second, of which %d are listed at %v", stats.Topics, stats.Rate, len(stats.Busiest), listed)
	}
}

func TestStatsAnswerWithoutTheStoreAndSayWhy(t *testing.T) {
	link := natstest.NewLink(t, natstest.Start(t, 1).URL)
	g := harness.Start(t, fmt.Sprintf("store: {nats: {url: %q}}", link.URL))
	trouble := func() string { return decode[struct{ Trouble string }](t, call(t, g, "GET /v1/stats", "")).Trouble }
	link.Cut()
	g.Await("the stats to name NATS", func() bool { return strings.Contains(trouble(), "NATS") })
	link.Mend()
	g.Await("the trouble to pass", func() bool { return trouble() == "" })
}

func TestAListOfTopicsSaysWhenItLacksTheStoredOnes(t *testing.T) {
	link := natstest.NewLink(t, natstest.Start(t, 1).URL)
	g := harness.Start(t, fmt.Sprintf("store: {nats: {url: %q}}", link.URL))
	g.Publish("closed", 1)
	g.Restart()
	call(t, g, "GET /v1/topics", "").want(t, http.StatusOK, `{"topics":[{"name":"closed"`, "}]}")
	link.Cut()
	call(t, g, "GET /v1/topics", "").want(t, http.StatusOK, `"topics":[]`, `"trouble":"stored topics may be missing`)
}

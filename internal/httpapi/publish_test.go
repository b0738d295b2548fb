package httpapi_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// wantResults checks each topic's last number, or its error's code.
func wantResults(t *testing.T, r reply, want ...string) {
	t.Helper()
	type result struct {
		Topic string
		ackproto.Receipt
		Error *ackproto.Error
	}
	var got []string
	for _, r := range decode[struct{ Results []result }](t, r).Results {
		switch {
		case r.Error != nil:
			got = append(got, fmt.Sprint(r.Topic, " ", r.Error.Code))
		case r.Duplicate:
			got = append(got, fmt.Sprint(r.Topic, " ", r.Last, " again"))
		default:
			got = append(got, fmt.Sprint(r.Topic, " ", r.Last))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachTopicOfABatchSucceedsOrFailsAlone(t *testing.T) {
	g := startGuarded(t, "")
	ada := bearer(g.Token(harness.Grant{Publish: []string{"chat.*", "no-rule"}}))
	const batch = `[
		{"topics":["chat.1","news.1","no-rule","a \"b","chat.2"],"events":[{"data":1},{"data":2}]},
		{"topic":"chat.1","events":[{"data":3},{"text":"no data"}]},
		{"topics":[],"events":[{"data":4}]},
		{"topic":"chat.1","events":[{"data":5}],"idempotency_key":"own"}]`
	refusals := []string{"news.1 forbidden", "no-rule unknown_topic", `a "b bad_request`}
	for _, again := range []string{"", " again"} {
		wantResults(t, call(t, g, "POST /v1/publish", batch, append(ada, "Idempotency-Key", "shared")...),
			slices.Concat([]string{"chat.1 2" + again}, refusals, []string{"chat.2 2" + again, "chat.1 bad_request", "chat.1 3" + again})...)
	}
	if got := decode[page](t, call(t, g, "GET /v1/topics/chat.1", "", bearer(g.APIKey)...)).data(); got != "1 2 5" {
		t.Errorf("got %s", got)
	}
	wantResults(t, call(t, g, "POST /v1/publish", "[]", ada...))
	call(t, g, "POST /v1/publish", `[{"topic":"chat.3","events":[{"data":1}]},7]`, ada...).wantRefusal(t, ackproto.BadRequest, "a list")
	if topic := g.Topic("chat.3"); topic.Seq != 0 {
		t.Error("part of a list that could not be read was published")
	}
}

// startHeld returns a gateway whose topic held has no room, and the reader in its way.
func startHeld(t *testing.T, limits string) (*harness.Gateway, *harness.Reader) {
	t.Helper()
	g := harness.Start(t, "topics: [{match: held, policy: wait, window: 1, queue: 1, wait_timeout: 1m}, {match: '*', policy: disconnect}]\nlimits: "+limits)
	reader := g.Subscribe("held")
	g.Publish("held", 1)
	g.Publish("held", 2)
	return g, reader
}

func TestAHeldTopicHoldsNoOtherOfItsBatch(t *testing.T) {
	g, slow := startHeld(t, "{}")
	other := g.Subscribe("other")
	const batch = `[{"topics":["held","other"],"events":[{"data":3}]}]`
	request := fmt.Sprintf("POST /v1/publish HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(batch), batch)

	impatient := dial(t, g).write(request)
	other.Take(1)
	_ = impatient.Close()
	g.AwaitHeld("held", 0)

	patient := dial(t, g).write(request)
	other.Take(1)
	slow.Take(3)
	wantResults(t, patient.reply(), "held 3", "other 2")
}

func TestAHeldPublishKeepsNoRoomFromOthers(t *testing.T) {
	g, _ := startHeld(t, "{transfer_bytes: 100KiB}")
	large := eventOf(60 << 10)
	dial(t, g).begin("held", len(large), large)
	g.AwaitHeld("held", 1)
	call(t, g, "POST /v1/topics/a", large).want(t, http.StatusOK)
}

func TestAReceiptCountsStaleEvents(t *testing.T) {
	g := harness.Start(t, "topics: [{match: a, policy: latest, version: at}]")
	report := func(key string, at int) string { return fmt.Sprintf(`{"key":%q,"data":{"at":%d}}`, key, at) }
	call(t, g, "POST /v1/topics/a", report("k", 5)).want(t, http.StatusOK, `"last":1}`)
	call(t, g, "POST /v1/topics/a", report("k", 4)+report("l", 4)).want(t, http.StatusOK, `"first":2,"last":2,"stale":1}`)
	call(t, g, "POST /v1/publish", `[{"topic":"a","events":[`+report("k", 3)+`]}]`).want(t, http.StatusOK, `"first":0,"last":0,"stale":1}`)
	g.AwaitMetric(2, "gateway_stale_total")
}

func TestDeletingATopicResetsItsReaders(t *testing.T) {
	for _, durable := range []bool{false, true} {
		g := harness.Start(t, fmt.Sprintf("topics: [{match: a, policy: disconnect, durable: %t}]", durable))
		before := g.Publish("a", 1)
		reader := g.Subscribe("a")
		reader.Synced()
		call(t, g, "DELETE /v1/topics/a", "").want(t, http.StatusNoContent)
		if message, err := reader.Read(); err != nil || message.Reason != ackproto.GapReset {
			t.Errorf("got %+v and %v, want a reset", message, err)
		}
		if p := decode[page](t, call(t, g, "GET /v1/topics/a", "")); len(p.Events) > 0 || p.Epoch == before.Epoch {
			t.Errorf("got %+v", p)
		}
	}
}

func TestEvictionIsCounted(t *testing.T) {
	g := harness.Start(t, "limits: {retained_bytes: 2MiB}")
	for range 40 {
		g.Publish("a", strings.Repeat("x", 100<<10))
	}
	if g.Metric("gateway_evicted_total") == 0 {
		t.Errorf("no eviction was counted, with %d of 40 events left", g.Topic("a").Retained)
	}
}

func TestABatchThatNestsTooDeepPublishesNothing(t *testing.T) {
	g := harness.Start(t, "")
	body := `[{"topic":"a","events":[{"data":1}]},{"topic":"b","events":` + strings.Repeat("[", 200)
	call(t, g, "POST /v1/publish", body).wantRefusal(t, ackproto.TooBig, "")
	call(t, g, "GET /v1/topics/a", "").want(t, http.StatusOK, `"events":[]`)
}

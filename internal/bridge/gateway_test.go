package bridge_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

const secret = "s3cret"

// A source is a real HTTP server whose answer the test can change.
type source struct {
	url     string
	handler atomic.Pointer[http.HandlerFunc]
}

func startSource(t *testing.T, handler http.HandlerFunc) *source {
	s := new(source)
	s.use(handler)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.handler.Load())(w, r) }))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *source) use(handler http.HandlerFunc) { s.handler.Store(&handler) }

func answering(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// A site is a gateway with one feed, "buses", on the topic "fleet".
type site struct {
	*harness.Gateway
	t *testing.T
}

func startSite(t *testing.T, settings, rules string) site {
	const config = "topics: [%s]\nfeeds: [{name: buses, topic: fleet, interval: 10ms, headers: {X-Key: %s}, %s}]"
	return site{harness.Start(t, fmt.Sprintf(config, rules, secret, settings)), t}
}

func (s *source) bulk() string {
	return fmt.Sprintf("url: '%s/%s?token=%[2]s', key: id", s.url, secret)
}

func (s site) status() bridge.Status {
	s.t.Helper()
	var reply struct{ Feeds []bridge.Status }
	if err := s.Do(http.MethodGet, "/v1/feeds", nil, &reply); err != nil || len(reply.Feeds) != 1 {
		s.t.Fatalf("/v1/feeds: %+v, %v", reply, err)
	}
	return reply.Feeds[0]
}

// awaitPolls returns once that many more polls have ended with the outcome.
func (s site) awaitPolls(more float64, outcome string) {
	s.t.Helper()
	polls := func() float64 { return s.Metric("gateway_feed_polls_total", "feed=buses", "outcome="+outcome) }
	target := polls() + more
	s.Await(outcome+" polls", func() bool { return polls() >= target })
}

// subscribe joins a live feed, and takes its snapshot.
func (s site) subscribe(keys int) *harness.Reader {
	s.t.Helper()
	s.AwaitMetric(1, "gateway_feed_state", "state=live")
	reader := s.Subscribe("fleet")
	s.wantNotice(reader, "live")
	reader.Take(keys)
	reader.Synced()
	return reader
}

// wantNotice fails if an event, or another notice, comes first.
func (s site) wantNotice(reader *harness.Reader, state string) {
	s.t.Helper()
	notice := reader.Expect(ackproto.OpNotice)
	if notice.State != state || notice.Kind != "feed" || notice.Feed != "buses" || strings.Contains(notice.Message, secret) {
		s.t.Fatalf("got %+v, want a notice of %s", notice, state)
	}
}

func (s site) wantKeys(want ...string) {
	s.t.Helper()
	if got := slices.Sorted(maps.Keys(s.State("fleet"))); !slices.Equal(got, want) {
		s.t.Errorf("the topic holds %v, want %v", got, want)
	}
}

func TestASubscriberGetsWhatChangesWithItsDigitsIntact(t *testing.T) {
	upstream := startSource(t, answering(`[{"id":1},{"id":2},{"id":3}]`))
	gateway := startSite(t, upstream.bulk(), "")
	reader := gateway.subscribe(3)
	upstream.use(answering(`[{"id":1}, {"id":2, "fare":1.50}, {"id":9007199254740993}, {"id":1}, {}]`))
	var got []string
	for _, event := range reader.Take(3) {
		got = append(got, fmt.Sprint(event.Key, " ", string(event.Data), " ", event.Delete))
	}
	slices.Sort(got)
	if want := []string{`2 {"id":2,"fare":1.50} false`, "3  true", `9007199254740993 {"id":9007199254740993} false`}; !slices.Equal(got, want) {
		t.Errorf("received %q, want %q", got, want)
	}
	gateway.awaitPolls(3, "ok")
	gateway.AwaitMetric(6, "gateway_feed_published_total")
	gateway.AwaitMetric(3, "gateway_feed_keys", "coverage=covered")
	gateway.AwaitMetric(1, "gateway_feed_left_out_records", "reason=duplicate")
	gateway.AwaitMetric(1, "gateway_feed_left_out_records", "reason=keyless")
}

func TestAnOutageGivesOneNoticeEachWayRemovesNothingAndLeaksNoSecret(t *testing.T) {
	healthy := answering(`[{"id":1},{"id":2}]`)
	for name, outage := range map[string]http.HandlerFunc{
		"no reply":   hangUp,
		"error body": answering(`{"success":false,"message":"bad key ` + secret + `","result":[]}`),
		"redirect":   func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.String(), http.StatusFound) },
	} {
		t.Run(name, func(t *testing.T) {
			upstream := startSource(t, healthy)
			gateway := startSite(t, upstream.bulk(), "")
			reader := gateway.subscribe(2)

			upstream.use(outage)
			gateway.wantNotice(reader, "silent")
			gateway.awaitPolls(5, "failed")
			gateway.wantKeys("1", "2")
			gateway.AwaitMetric(2, "gateway_feed_keys", "coverage=not_covered")
			late := gateway.Subscribe("fleet")
			gateway.wantNotice(late, "silent")
			status := gateway.status()
			if status.State != "silent" || status.LastError == "" || !slices.Equal(status.NotCovered, []string{"1", "2"}) {
				t.Errorf("status: %+v", status)
			}

			upstream.use(healthy)
			gateway.wantNotice(reader, "live")
			gateway.awaitPolls(5, "ok")
			upstream.use(answering(`[{"id":1}]`))
			reader.Barrier()
			for message, err := reader.Read(); message.Op != ackproto.OpEvents; message, err = reader.Read() {
				if err != nil || message.Op == ackproto.OpNotice {
					t.Fatalf("after the recovery: %+v, %v", message, err)
				}
			}
			shown, _ := json.Marshal(status)
			if told := gateway.Log() + string(shown); strings.Contains(told, secret) || !strings.Contains(told, "feed is silent") {
				t.Errorf("the log and the status: %s", told)
			}
		})
	}
}

func TestAPerKeyFeedWithdrawsARefusedKeyAndTakesItBack(t *testing.T) {
	quotes := func(listed ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if !slices.Contains(listed, r.URL.Path[1:]) || r.Header.Get("X-Key") != secret {
				w.WriteHeader(http.StatusNotFound)
			}
			answering(`{"price":1.0}`)(w, r)
		}
	}
	upstream := startSource(t, quotes("BTC", "ETH/USD"))
	gateway := startSite(t, "url: '"+upstream.url+"/{key}', keys: [BTC, ETH/USD]", "")
	gateway.AwaitMetric(2, "gateway_feed_published_total")
	reader := gateway.subscribe(2)

	upstream.use(quotes("BTC"))
	if event := reader.Take(1)[0]; event.Key != "ETH/USD" || !event.Delete {
		t.Errorf("got %+v, want the delete of ETH/USD", event)
	}
	if status := gateway.status(); status.State != "live" || !slices.Equal(status.Refused, []string{"ETH/USD"}) {
		t.Errorf("status: %+v", status)
	}
	upstream.use(quotes("BTC", "ETH/USD"))
	reader.Take(1)
	gateway.AwaitMetric(0, "gateway_feed_keys", "coverage=refused")
	gateway.wantKeys("BTC", "ETH/USD")
}

func TestAfterARestartADurableTopicGetsOnlyWhatChangedMeanwhile(t *testing.T) {
	upstream := startSource(t, answering(`[{"id":1},{"id":2}]`))
	const config = "store: {data_dir: %q}\ntopics: [{match: fleet, policy: latest, durable: true}]\nfeeds: [{name: buses, topic: fleet, %s}]"
	gateway := site{harness.Start(t, fmt.Sprintf(config, t.TempDir(), upstream.bulk())), t}
	gateway.AwaitMetric(1, "gateway_feed_state", "state=live")
	gateway.Publish("fleet", harness.Keyed("pushed", 0))
	gateway.Stop()
	upstream.use(answering(`[{"id":2},{"id":3}]`))
	gateway.Restart()
	gateway.AwaitMetric(1, "gateway_feed_state", "state=live")
	gateway.wantKeys("2", "3", "pushed")
	gateway.AwaitMetric(2, "gateway_feed_published_total")
}

func TestStatusAndStopDoNotWaitForAHungFetch(t *testing.T) {
	fetching := make(chan struct{}, 1)
	upstream := startSource(t, func(_ http.ResponseWriter, r *http.Request) {
		fetching <- struct{}{}
		<-r.Context().Done()
	})
	gateway := startSite(t, upstream.bulk()+", timeout: 1h", "")
	<-fetching
	if status := gateway.status(); status.State != "starting" {
		t.Errorf("status: %+v", status)
	}
	gateway.Stop()
}

func TestStatusAndStopDoNotWaitForAFullTopic(t *testing.T) {
	upstream := startSource(t, answering(`[{"id":1}]`))
	rule := "{match: fleet, policy: wait, window: 1, queue: 1, wait_timeout: 1h, ack_timeout: 1h}"
	gateway := startSite(t, upstream.bulk()+", timeout: 1h", rule)
	stuck := gateway.subscribe(0)
	upstream.use(answering(`[{"id":2},{"id":3},{"id":4}]`))
	gateway.AwaitHeld("fleet", 1)
	if status := gateway.status(); status.State != "live" {
		t.Errorf("status: %+v", status)
	}
	go gateway.Stop()
	if end, _ := stuck.Closed(); end.Code != 1001 {
		t.Errorf("closed with %+v", end)
	}
}

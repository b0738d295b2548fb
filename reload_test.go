package spillway_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/spillway-gateway/spillway"
	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/durable"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func reload(t *testing.T, g *spillway.Gateway, config spillway.Config) {
	t.Helper()
	if err := g.Reload(config); err != nil {
		t.Fatal(err)
	}
}

func TestAReloadChangesRulesOriginsAndFeedsUnderOpenSockets(t *testing.T) {
	const chat = "{match: chat, policy: disconnect}"
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `[{"id":"bus-7"}]`) }))
	g := start(t, parse("topics: ["+chat+"]"), open)
	live := harness.App{Handler: g}.Start(t)
	reader := live.Subscribe("chat")

	reload(t, g, parse("origins: [https://app.example]\ntopics: ["+chat+", {match: news, policy: latest}]\n"+
		"feeds: [{name: buses, topic: fleet, key: id, url: '"+upstream+"'}]"))
	wantReply(t, http.StatusOK, "", "POST", live.URL+"/v1/topics/news", `{"data":1}`, "Origin", "https://app.example")
	live.AwaitMetric(1, "gateway_published_total", "rule=news")
	fleet := subscribe(t, g, "fleet", spillway.SubscribeOptions{})
	wantNext(t, fleet, `{"id":"bus-7"}`)

	if err := g.Delete(t.Context(), "news"); err != nil {
		t.Fatal(err)
	}
	reload(t, g, parse("topics: ["+chat+"]"))
	wantReply(t, http.StatusForbidden, "origins", "GET", live.URL+"/v1/topics/chat", "", "Origin", "https://app.example")
	wantReply(t, http.StatusNotFound, "unknown_topic", "GET", live.URL+"/v1/topics/fleet", "")
	wantReply(t, http.StatusOK, `"feeds":[]`, "GET", live.URL+"/v1/feeds", "")
	publish(t, g, "chat", "still here")
	if got := harness.Data(reader.Take(1)...); got[0] != `"still here"` {
		t.Errorf("got %s", got)
	}
}

func TestARefusedReloadChangesNothing(t *testing.T) {
	const newOrigin, chat = "origins: [https://app.example]\n", "topics: [{match: chat, policy: disconnect}"
	options := open
	options.Store = durable.Open
	g := start(t, parse(chat+"]"), options)
	url := serve(t, g)
	publish(t, g, "chat", 1)
	guarded := parse(newOrigin + chat + "]")
	guarded.Auth.APIKey = "an-api-key-of-good-length"
	for reason, config := range map[string]spillway.Config{
		"lose its events":    parse(newOrigin + "topics: [{match: '*', policy: latest}]"),
		"limits cannot":      parse(newOrigin + chat + "]\nlimits: {keys: 5}"),
		"store cannot":       parse(newOrigin + chat + "]\nstore: {max_consumers: 5}"),
		"first durable rule": parse(newOrigin + chat + ", {match: b, policy: wait, durable: true}]"),
		"policy must be":     {Topics: []spillway.Rule{{Match: "b"}}},
		"access control":     guarded,
	} {
		wantError(t, g.Reload(config), reason)
		wantReply(t, http.StatusForbidden, "origins", "GET", url+"/v1/topics/chat", "", "Origin", "https://app.example")
		wantReply(t, http.StatusNotFound, "unknown_topic", "GET", url+"/v1/topics/b", "")
		wantReply(t, http.StatusOK, `"data":1`, "GET", url+"/v1/topics/chat", "")
	}
}

func TestAReloadThatFailsHalfwayIsUndone(t *testing.T) {
	const rules = "limits: {topics: 1}\ntopics: [{match: chat, policy: disconnect}"
	g := start(t, parse(rules+"]"), open)
	subscribe(t, g, "chat", spillway.SubscribeOptions{}) // which leaves no room for a feed's topic
	wantError(t, g.Reload(parse(rules+", {match: b, policy: latest}]\nfeeds: [{name: f, topic: b, url: '"+serve(t, http.NotFoundHandler())+"'}]")), "limits.topics")
	wantReply(t, http.StatusNotFound, "unknown_topic", "GET", serve(t, g)+"/v1/topics/b", "")
}

func TestAReloadAddsADurableRuleAndKeepsStoredTopics(t *testing.T) {
	options, store := open, "store: {data_dir: '"+t.TempDir()+"'}\n"
	options.Store = durable.Open
	const a, b = "{match: a, policy: wait, durable: true}", "{match: b, policy: wait, durable: true}"
	g := start(t, parse(store+"topics: ["+a+"]"), options)
	reload(t, g, parse(store+"topics: ["+a+", "+b+"]"))
	publish(t, g, "b", 1)
	wantError(t, g.Reload(parse(store+"topics: ["+a+"]")), "b")
	wantNext(t, subscribe(t, g, "b", spillway.SubscribeOptions{Last: 1}), "1")
}

func TestAccessThatAReloadRemovesEndsAtOnce(t *testing.T) {
	const oldKey, newKey = "the-old-key-of-good-length", "the-new-key-of-good-length"
	file := filepath.Join(t.TempDir(), "keys")
	configure := func(public, keys string) spillway.Config {
		if err := os.WriteFile(file, []byte(keys), 0o600); err != nil {
			t.Fatal(err)
		}
		config := parse("topics: [{match: news, policy: latest, public: " + public + "}]")
		config.Auth.APIKeyFile = file
		return config
	}
	g := start(t, configure("true", oldKey+"\n"+newKey), spillway.Options{})
	live := harness.App{Handler: g}.Start(t)
	var readers []*harness.Reader
	for _, caller := range []*harness.Gateway{live, live.With("Authorization", "Bearer "+oldKey), live.With("Authorization", "Bearer "+newKey)} {
		readers = append(readers, caller.Subscribe("news"))
		readers[len(readers)-1].Synced()
	}
	wantError(t, g.Reload(configure("false", "short")), "needs at least")
	wantReply(t, http.StatusOK, "", "GET", live.URL+"/v1/topics/news", "")

	reload(t, g, configure("false", newKey))
	publish(t, g, "news", "private")
	if message, err := readers[0].Read(); err != nil || message.Reason != ackproto.UnsubscribedForbidden {
		t.Errorf("the anonymous reader got %+v and %v", message, err)
	}
	if closed, events := readers[1].Closed(); closed.Code != 4401 || len(events) > 0 {
		t.Errorf("the old key got %d events and %v", len(events), &closed)
	}
	readers[2].Take(1)
}

func TestAReloadClosesTheSocketsOfAnOriginThatItRemoves(t *testing.T) {
	for _, key := range []string{"", "an-api-key-of-good-length"} {
		configure := func(origins string) spillway.Config {
			config := parse("origins: [" + origins + "]\ntopics: [{match: news, policy: disconnect, public: true}]")
			config.Auth.APIKey = key
			return config
		}
		g := start(t, configure("https://app.example, https://old.example"), open)
		live := harness.App{Handler: g}.Start(t)
		from := func(origin string) *harness.Reader { return live.With("Origin", origin).Subscribe("news") }
		own, kept, removed := from(live.URL), from("https://app.example"), from("https://old.example")

		reload(t, g, configure("https://app.example"))
		publish(t, g, "news", 1)
		own.Take(1)
		kept.Take(1)
		if closed, events := removed.Closed(); closed.Code != 4401 || len(events) > 0 {
			t.Errorf("the removed origin got %d events and %v", len(events), &closed)
		}
	}
}

package httpapi_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestALogIsReadFromItsEnd(t *testing.T) {
	g := harness.Start(t, "")
	g.Publish("a", 1, 2, 3, 4, 5, 6)
	for query, want := range map[string]string{
		"last=2": "5 6", "last=9": "1 2 3 4 5 6", "last=0": "",
		"before=5&limit=3": "2 3 4", "before=5&last=1": "4", "before=3": "1 2", "before=1": "", "before=99&limit=1": "6",
	} {
		if got := decode[page](t, call(t, g, "GET /v1/topics/a?"+query, "")).data(); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	call(t, g, "GET /v1/topics/a?last=2", "").want(t, http.StatusOK, `"seq":6},"events"`) // next is the head, from which to go live
	call(t, g, "GET /v1/topics/a?before=5&epoch=other", "").want(t, http.StatusOK, `"reason":"reset"`, `"events":[]`)
}

func TestATokensViewBoundsEveryRoute(t *testing.T) {
	g := harness.Config{AccessControl: true, YAML: "topics: [{match: fleet, policy: latest}]"}.Start(t)
	g.Publish("fleet",
		harness.Keyed("van-1", json.RawMessage(`{"customer":"acme","lat":1,"lon":2}`)),
		harness.Keyed("VAN-11", json.RawMessage(`{"customer":"acme"}`)),
		harness.Keyed("van-2", json.RawMessage(`{"customer":"other","lat":50,"lon":60}`)))
	acme := bearer(g.Token(harness.Grant{
		SubscribeViews: map[string]string{"fleet": `{"where":{"customer":"acme"}}`},
		PublishViews:   map[string]string{"fleet": `{"keys":["van-1"]}`},
	}))
	view := func(text string) string { return "view=" + url.QueryEscape(text) }
	for query, want := range map[string]string{
		"":                                     "van-1 VAN-11",
		view(`{"bbox":[-180,-90,180,90]}`):     "van-1",
		view(`{"where":{"customer":"other"}}`): "",
		"find=VAN":                             "van-1 VAN-11",
		"find=van-11&limit=1":                  "VAN-11",
		"find=van-2":                           "",
	} {
		var keys []string
		for _, event := range decode[page](t, call(t, g, "GET /v1/topics/fleet?"+query, "", acme...)).Events {
			keys = append(keys, event.Key)
		}
		if got := strings.Join(keys, " "); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	call(t, g, "GET /v1/topics/fleet?locate=true", "", acme...).want(t, http.StatusOK, `"at":[2,1]`)
	call(t, g, "GET /v1/topics/fleet/info", "", acme...).want(t, http.StatusOK, `"keys":2,"placed":1,"extent":[2,1,2,1]}`)
	call(t, g, "GET /v1/topics/fleet/info?"+view(`{"keys":["van-2"]}`), "", acme...).want(t, http.StatusOK, `"keys":0,"placed":0}`)
	call(t, g, "GET /v1/topics/fleet?"+view(`{"box":[]}`), "", acme...).wantRefusal(t, ackproto.BadRequest, "box")

	const own, foreign = `{"key":"van-1","delete":true}`, `{"key":"van-2","delete":true}`
	call(t, g, "POST /v1/topics/fleet", own+foreign, acme...).wantRefusal(t, ackproto.Forbidden, "")
	wantResults(t, call(t, g, "POST /v1/publish", `[{"topic":"fleet","events":[`+foreign+`]},{"topic":"fleet","events":[`+own+`]}]`, acme...),
		"fleet forbidden", "fleet 4")
}

func TestConnectionsAreFilteredBySubject(t *testing.T) {
	g := startGuarded(t, "")
	for _, subject := range []string{"ada", "bob"} {
		g.With("Authorization", "Bearer "+g.Token(harness.Grant{Subject: subject, Subscribe: []string{"*"}})).Subscribe("chat.7")
	}
	list := func(query string) reply { return call(t, g, "GET /v1/connections?"+query, "", bearer(g.APIKey)...) }
	list("subject=ada").want(t, http.StatusOK, `"subject":"ada"`, `"total":1`)
	list("subject=").wantRefusal(t, ackproto.BadRequest, "empty") // as from a script whose variable is not set
	list("sub=ada").wantRefusal(t, ackproto.BadRequest, "subject")
}

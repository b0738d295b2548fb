package httpapi_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestWithoutASecretOnlyThisMachineIsServed(t *testing.T) {
	g := harness.Start(t, "")
	for _, c := range []struct{ header, value, advice string }{
		{"Host", "rebound.example:8080", "set GATEWAY_API_KEY"},
		{"Host", "127.0.0.1.example", "set GATEWAY_API_KEY"},
		{"Origin", "https://other.example", "add it to origins"},
		{"Origin", "http://localhost.example", "add it to origins"},
		{"Origin", "null", "add it to origins"},
		{"X-Forwarded-For", "127.0.0.1", "through a proxy"},
		{"X-Real-IP", "", "through a proxy"},
		{"Forwarded", "for=unknown", "through a proxy"},
		{"Via", "1.1 proxy", "through a proxy"},
	} {
		t.Run(c.header+" "+c.value, func(t *testing.T) {
			for route := range routeTable {
				if route != "GET /client.js" && route[:4] != "HEAD" {
					call(t, g, route, anEvent, c.header, c.value).wantRefusal(t, ackproto.Forbidden, c.advice)
				}
			}
			call(t, g, "GET /v1/ws", "", append(slices.Clip(handshake), c.header, c.value)...).wantRefusal(t, ackproto.Forbidden, c.advice)
		})
	}
	if topic := g.Topic("chat.7"); topic.Seq != 0 {
		t.Errorf("%d refused events were published", topic.Seq)
	}
	for _, host := range []string{"localhost", "localhost:8080", "[::1]:8080", "127.0.0.1"} {
		call(t, g, "POST /v1/topics/a", anEvent, "Host", host, "Origin", "http://localhost:5173").want(t, http.StatusOK)
	}
}

func TestOriginsGovernSocketsAndCORSAlike(t *testing.T) {
	g := startGuarded(t, `origins: [https://app.example, "https://*.preview.example"]`)
	for origin, allowed := range map[string]bool{
		"https://app.example":             true,
		"https://pr-7.preview.example":    true,
		"https://gateway.example":         true, // its own pages, behind a proxy
		"http://app.example":              false,
		"https://app.example:8443":        false,
		"https://app.example.net":         false,
		"https://xpreview.example":        false,
		"https://a.preview.example.other": false,
		"http://localhost:5173":           false,
		"null":                            false,
	} {
		t.Run(origin, func(t *testing.T) {
			from := []string{"Host", "gateway.example", "X-Forwarded-For", "127.0.0.1", "Origin", origin}
			replies := map[int]reply{
				http.StatusSwitchingProtocols: call(t, g, "GET /v1/ws", "", slices.Concat(from, handshake)...),
				http.StatusNoContent:          call(t, g, "OPTIONS /v1/topics/chat.7", "", from...),
				http.StatusOK:                 call(t, g, "POST /v1/topics/chat.7", anEvent, slices.Concat(from, bearer(g.APIKey))...),
				http.StatusUnauthorized:       call(t, g, "POST /v1/topics/chat.7", anEvent, from...),
			}
			for status, got := range replies {
				if allowed {
					got.want(t, status).wantHeader(t, "Access-Control-Allow-Origin", origin).wantHeader(t, "Vary", "Origin")
				} else {
					got.wantRefusal(t, ackproto.Forbidden, "origins").wantHeader(t, "Access-Control-Allow-Origin", "*").wantHeader(t, "Access-Control-Allow-Credentials", "")
				}
			}
			if allowed {
				replies[http.StatusNoContent].wantHeader(t, "Access-Control-Allow-Headers", "Authorization, Content-Type, Content-Encoding, Idempotency-Key, Last-Event-ID")
			}
		})
	}
}

func TestRefusedOriginsAreLoggedWithoutFillingTheLog(t *testing.T) {
	g := harness.Start(t, "")
	const requests = 50
	for range requests {
		call(t, g, "GET /v1/ws", "", "Origin", "https://other.example").wantRefusal(t, ackproto.Forbidden, "https://other.example")
	}
	if lines := strings.Count(g.Log(), "origin=https://other.example"); lines == 0 || lines == requests {
		t.Errorf("%d lines for %d refusals", lines, requests)
	}
}

func TestAnyPageMayImportTheClientAndNothingElse(t *testing.T) {
	g := harness.Start(t, "")
	from := []string{"Origin", "https://other.example"}
	for _, route := range []string{"GET /client.js", "GET /client/link.js"} {
		call(t, g, route, "", from...).want(t, http.StatusOK).wantHeader(t, "Access-Control-Allow-Origin", "*")
	}
	for _, route := range []string{"GET /client/../v1/topics", "GET /client/../settings.json", "GET /client%2F..%2Fmetrics"} {
		call(t, g, route, "", from...).want(t, http.StatusNotFound)
	}
}

package harness

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// An App is a program that mounts a gateway.
type App struct {
	// Handler is the whole app, with its middleware.
	Handler http.Handler
	// Prefix is the path under which it mounts the gateway, such as /live.
	Prefix string
	// Patience bounds each wait: 30 s.
	Patience time.Duration
}

// Start serves the app on a free loopback port, and returns its gateway. Requests
// carry no credentials until [Gateway.With] or [Gateway.APIKey] gives them some.
// The app's gateway is still the test's to shut down.
func (a App) Start(t testing.TB) *Gateway {
	t.Helper()
	served := servedApp{httptest.NewServer(a.Handler)}
	g := newGateway(t, served, a.Patience)
	g.URL = strings.TrimSuffix(served.URL+"/"+strings.Trim(a.Prefix, "/"), "/")
	return g
}

type servedApp struct{ *httptest.Server }

func (a servedApp) stop(context.Context) {
	a.CloseClientConnections()
	a.Close()
}

// With returns the same gateway as one caller meets it: all its requests, Sockets
// and Clients carry the header, such as a session's cookie, and not the API key.
func (g *Gateway) With(name, value string) *Gateway {
	caller := *g
	caller.APIKey, caller.header = "", g.header.Clone()
	caller.header.Add(name, value)
	return &caller
}

// A headerTransport adds a header to each request.
type headerTransport struct {
	http.RoundTripper
	header http.Header
}

func (t headerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, t.header)
	return t.RoundTripper.RoundTrip(request)
}

package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Options configure a Client. The zero value suits a gateway without access control.
type Options struct {
	// Token supplies a token or the API key. It is called for each new socket, at
	// half of a token's remaining life, and when something is forbidden.
	// Calls never overlap, and must return when ctx ends.
	Token func(ctx context.Context) (string, error)

	// WaitForGateway makes Dial retry until its context ends, instead of
	// returning the first failure.
	WaitForGateway bool

	// OnRetry is told why a socket ended or could not be opened, and how long the
	// client waits before the next attempt. It must not call Close.
	OnRetry func(err error, delay time.Duration)

	// RetryDelay bounds the first wait before reconnecting: 1 s. The bound doubles
	// with each failure, up to MaxRetryDelay: 15 s.
	RetryDelay, MaxRetryDelay time.Duration

	// IdleTimeout is how long a link may be silent before it is replaced: 60 s.
	// The client pings when half of it has passed.
	IdleTimeout time.Duration

	// Transport makes the handshake and other HTTP requests, and so holds any TLS or
	// proxy settings: http.DefaultTransport.
	Transport http.RoundTripper
}

// StaticToken supplies one token, or the API key, for good.
func StaticToken(token string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return token, nil }
}

func (o Options) withDefaults() Options {
	o.RetryDelay = cmp.Or(max(o.RetryDelay, 0), time.Second)
	o.MaxRetryDelay = cmp.Or(max(o.MaxRetryDelay, 0), max(15*time.Second, o.RetryDelay))
	o.IdleTimeout = cmp.Or(max(o.IdleTimeout, 0), time.Minute)
	if o.Token == nil {
		o.Token = StaticToken("")
	}
	if o.OnRetry == nil {
		o.OnRetry = func(error, time.Duration) {}
	}
	if o.Transport == nil {
		o.Transport = http.DefaultTransport
	}
	return o
}

func (o Options) backoff() backoff { return backoff{first: o.RetryDelay, longest: o.MaxRetryDelay} }

// apiURL returns where a gateway's routes are, below any prefix. Its errors do not
// repeat the address, which may hold a secret.
func apiURL(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) {
		return "", errors.New("the gateway's URL must start with http://, https://, ws:// or wss:// and a host, as in http://127.0.0.1:8080")
	}
	if u.User != nil || u.RawQuery != "" {
		return "", errors.New("the gateway's URL may hold no user, password or query: pass a token separately")
	}
	u.Scheme, u.Fragment = strings.Replace(u.Scheme, "ws", "http", 1), ""
	u.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/v1/ws") + "/v1/"
	return u.String(), nil
}

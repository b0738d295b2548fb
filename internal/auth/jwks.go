package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	jwksRefresh = 5 * time.Minute // bounds how long a withdrawn key is trusted
	jwksTimeout = 5 * time.Second
	// jwksSpacing is the least time between the fetches that unknown key ids
	// cause, since anybody can send those.
	jwksSpacing = 2 * time.Second
)

// publicKeyAlgorithms leaves out HMAC, under which a published key could sign.
var publicKeyAlgorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// jwksVerifier fails if the keys cannot be fetched: a gateway without them
// would refuse good tokens, and refused clients do not come back. A later
// failure keeps the keys that it has.
func jwksVerifier(ctx context.Context, config Config, logger *slog.Logger) (*verifier, error) {
	keys, err := keyfunc.NewDefaultOverrideCtx(ctx, []string{config.JWKSURL}, keyfunc.Override{
		Client:                    jwksClient(),
		HTTPTimeout:               jwksTimeout,
		NoErrorReturnFirstHTTPReq: new(false),
		RateLimitWaitMax:          jwksTimeout,
		RefreshInterval:           jwksRefresh,
		RefreshUnknownKID:         rate.NewLimiter(rate.Every(jwksSpacing), 1),
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
			return func(ctx context.Context, err error) {
				logger.WarnContext(ctx, "cannot refresh auth.jwks_url; keeping the keys fetched before", "error", withoutURL(err))
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("cannot fetch auth.jwks_url: %w", withoutURL(err))
	}
	if fetched, err := keys.VerificationKeySet(ctx); err != nil || len(fetched.Keys) == 0 {
		return nil, errors.New("auth.jwks_url holds no usable keys")
	}
	// After a rotation many tokens name the new key at once. They share one
	// fetch, where otherwise all but the first would be over the rate.
	var lookups singleflight.Group
	return &verifier{
		parser: newParser(publicKeyAlgorithms, jwt.WithIssuer(config.Issuer), jwt.WithAudience(config.Audience)),
		key: func(token *jwt.Token) (any, error) {
			key, err, _ := lookups.Do(fmt.Sprintf("%s %#v", token.Method.Alg(), token.Header["kid"]), func() (any, error) {
				return keys.Keyfunc(token)
			})
			return key, err
		},
		signer: "by a key at the gateway's auth.jwks_url",
	}, nil
}

func jwksClient() *http.Client {
	return &http.Client{
		Transport: keySetsOnly{&http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}},
		CheckRedirect: func(r *http.Request, via []*http.Request) error {
			if len(via) > 5 || r.URL.Scheme != via[0].URL.Scheme {
				return errors.New("it redirects too often, or to another scheme")
			}
			return checkJWKSURL(r.URL.String())
		},
	}
}

// keySetsOnly fails a fetch that brings some other JSON, such as an error page.
// keyfunc would take that for the withdrawal of every key.
type keySetsOnly struct{ http.RoundTripper }

func (t keySetsOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := t.RoundTripper.RoundTrip(r)
	if err != nil || reply.StatusCode != http.StatusOK {
		return reply, err
	}
	defer reply.Body.Close()
	var read bytes.Buffer
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.NewDecoder(io.TeeReader(reply.Body, &read)).Decode(&set); err != nil {
		return nil, fmt.Errorf("cannot decode the reply as a key set: %w", err)
	}
	if set.Keys == nil {
		return nil, errors.New(`the reply has no "keys": the URL must be the provider's "jwks_uri", not its discovery document`)
	}
	reply.Body = io.NopCloser(&read)
	return reply, nil
}

// withoutURL strips the layers of a failed fetch that quote the URL, whose
// query may hold a secret.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	if joined, ok := errors.Unwrap(err).(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()[0]
	}
	return err
}

package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"
)

// A provider serves a key set, or fails while it has none.
type provider struct {
	*httptest.Server
	document atomic.Value
	fetches  atomic.Int64
}

func newProvider(t *testing.T, keys ...string) *provider {
	p := new(provider)
	p.publish(keys...)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		p.fetches.Add(1)
		document := p.document.Load().(string)
		if document == "" {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = io.WriteString(w, document)
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *provider) publish(keys ...string) {
	p.document.Store(`{"keys":[` + strings.Join(keys, ",") + `]}`)
}

func (p *provider) config() Config {
	return Config{JWKSURL: p.URL + "/keys?access=hunter2", Issuer: "idp", Audience: "gateway"}
}

var encode = base64.RawURLEncoding.EncodeToString

func newEdKey(kid string) (private ed25519.PrivateKey, jwk string) {
	public, private, _ := ed25519.GenerateKey(nil)
	return private, fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}`, kid, encode(public))
}

func TestProviderTokens(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	stranger, _ := newEdKey("ed")
	_, edJWK := newEdKey("ed")
	a := newAuthority(t, newProvider(t, edJWK,
		fmt.Sprintf(`{"kty":"RSA","kid":"rsa","alg":"RS256","e":"AQAB","n":%q}`, encode(key.N.Bytes())),
		fmt.Sprintf(`{"kty":"oct","kid":"shared","k":%q}`, encode([]byte(testSecret)))).config())
	rs256 := func(changes jwt.MapClaims) string { return sign(t, jwt.SigningMethodRS256, key, "rsa", changes) }
	for name, c := range map[string]struct{ credential, reason string }{
		"good":                   {rs256(nil), ""},
		"no key id":              {sign(t, jwt.SigningMethodRS256, key, "", nil), ""},
		"one of two audiences":   {rs256(jwt.MapClaims{"aud": []string{"shop", "gateway"}}), ""},
		"other audience":         {rs256(jwt.MapClaims{"aud": "shop"}), "iss and aud"},
		"no audience":            {rs256(jwt.MapClaims{"aud": nil}), "iss and aud"},
		"other issuer":           {rs256(jwt.MapClaims{"iss": "other"}), "iss and aud"},
		"expired":                {rs256(jwt.MapClaims{"exp": 1}), "expired"},
		"no exp":                 {rs256(jwt.MapClaims{"exp": nil}), "needs an exp"},
		"not the key's alg":      {sign(t, jwt.SigningMethodPS256, key, "rsa", nil), "not signed"},
		"a published shared key": {sign(t, jwt.SigningMethodHS256, []byte(testSecret), "shared", nil), "not signed"},
		"a stranger's key":       {sign(t, jwt.SigningMethodEdDSA, stranger, "ed", nil), "not signed"},
		"unsigned":               {sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "rsa", nil), "not signed"},
	} {
		t.Run(name, func(t *testing.T) { wantVerdict(t, a, c.credential, c.reason) })
	}
}

func TestARotationRefusesNobodyAndCostsOneFetch(t *testing.T) {
	_, oldJWK := newEdKey("old")
	key, newJWK := newEdKey("new")
	p := newProvider(t, oldJWK)
	a := newAuthority(t, p.config())
	p.publish(newJWK)
	token := sign(t, jwt.SigningMethodEdDSA, key, "new", nil)
	var clients sync.WaitGroup
	for range 100 {
		clients.Go(func() { wantVerdict(t, a, token, "") })
	}
	clients.Wait()
	if fetches := p.fetches.Load(); fetches != 2 {
		t.Errorf("%d fetches, want the first and one more", fetches)
	}
}

func TestKeysOutliveTheirProvider(t *testing.T) {
	key, jwk := newEdKey("ed")
	p := newProvider(t, jwk)
	var log strings.Builder
	a, err := New(t.Context(), p.config(), nil, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	p.Close()
	wantVerdict(t, a, sign(t, jwt.SigningMethodEdDSA, key, "unknown", nil), "not signed")
	wantVerdict(t, a, sign(t, jwt.SigningMethodEdDSA, key, "ed", nil), "")
	if !strings.Contains(log.String(), "cannot refresh") || strings.Contains(log.String(), "hunter2") {
		t.Errorf("want a warning without the URL's query, got %q", &log)
	}
}

func TestNoStartWithoutKeys(t *testing.T) {
	p := newProvider(t)
	for document, want := range map[string]string{"": "502", "<html>": "decode", `{"jwks_uri":"x"}`: "discovery document", `{"keys":[]}`: "no usable keys"} {
		p.document.Store(document)
		_, err := New(t.Context(), p.config(), nil, slog.New(slog.DiscardHandler))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func TestOnlyAKeySetReplacesTheKeys(t *testing.T) {
	key, jwk := newEdKey("ed")
	for document, reason := range map[string]string{
		`{"error":"maintenance"}`: "", `{"keys":null}`: "", `null`: "", `{} and more`: "", `{"keys":[]}`: "not signed",
	} {
		t.Run(document, func(t *testing.T) {
			t.Parallel()
			p := newProvider(t, jwk)
			a := newAuthority(t, p.config())
			p.document.Store(document)
			wantVerdict(t, a, sign(t, jwt.SigningMethodEdDSA, key, "unknown", nil), "not signed") // causes a fetch
			wantVerdict(t, a, sign(t, jwt.SigningMethodEdDSA, key, "ed", nil), reason)
		})
	}
}

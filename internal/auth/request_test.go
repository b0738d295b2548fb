package auth

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"github.com/spillway-gateway/spillway/ackproto"
)

func request(headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "https://gateway.example/v1/ws", nil)
	for header := range slices.Chunk(headers, 2) {
		r.Header.Set(header[0], header[1])
	}
	return r
}

func TestCookiesCountOnlyFromSitesThatAreNamed(t *testing.T) {
	origins := []string{"https://app.example", "https://*.preview.example", "*"}
	hook := func(r *http.Request) (*Claims, error) {
		if _, err := r.Cookie("session"); err != nil {
			return nil, nil
		}
		return &Claims{Subject: "ada"}, nil
	}
	for _, config := range []Config{{JWTSecret: testSecret, Cookie: "session", Origins: origins}, {Authenticate: hook, Origins: origins}} {
		a := newAuthority(t, config)
		for header, counts := range map[string]bool{
			"Accept: */*":                        true,
			"Sec-Fetch-Site: same-origin":        true,
			"Origin: https://gateway.example":    true,
			"Origin: https://App.example":        true,
			"Origin: https://a.preview.example":  true,
			"Sec-Fetch-Site: cross-site":         false,
			"Sec-Fetch-Site: same-site":          false,
			"Origin: https://other.example":      false,
			"Origin: https://gateway.example:81": false,
			"Origin: null":                       false,
		} {
			name, value, _ := strings.Cut(header, ": ")
			if g, err := a.ForRequest(request("Cookie", "session="+hs256(t, nil), name, value)); err != nil || g.IsAnonymous() == counts {
				t.Errorf("%s: want the cookie to count: %t; %v", header, counts, err)
			}
		}
	}
}

func TestACookieOnlyReads(t *testing.T) {
	config := Config{APIKey: testKey, JWTSecret: testSecret, Cookie: "session"}
	a := newAuthority(t, config)
	token := hs256(t, jwt.MapClaims{"publish": "*"})
	g, _ := a.ForRequest(request("Cookie", "session="+token))
	wantAccess(t, g, "chat.7", "all", "none")
	config.SecondJWTSecret = nextSecret
	reload(t, a, config)
	g, _ = a.Recheck(g)
	wantAccess(t, g, "chat.7", "all", "none")

	g, _ = a.ForRequest(request("Cookie", "session=stale", "Authorization", "bearer "+token))
	wantAccess(t, g, "chat.7", "all", "all")
	for _, r := range []*http.Request{request("Cookie", "session="+testKey), request("Cookie", "session="+token, "Authorization", "Bearer wrong")} {
		if _, err := a.ForRequest(r); err == nil {
			t.Errorf("accepted %v", r.Header)
		}
	}
}

func TestAReloadEndsTheGrantsOfCookiesThatNoLongerCount(t *testing.T) {
	const app = "https://app.example"
	hook := func(*http.Request) (*Claims, error) { return &Claims{Subject: "ada"}, nil }
	cookie := Config{JWTSecret: testSecret, Cookie: "session", Origins: []string{app}}
	for name, c := range map[string]struct {
		before, after Config
		ends          bool
	}{
		"another secret":    {cookie, Config{JWTSecret: testSecret, SecondJWTSecret: nextSecret, Cookie: "session", Origins: []string{app}}, false},
		"no cookie":         {cookie, Config{JWTSecret: testSecret, Origins: []string{app}}, true},
		"its site unnamed":  {cookie, Config{JWTSecret: testSecret, Cookie: "session", Origins: []string{"*"}}, true},
		"the same, by hook": {Config{Authenticate: hook, Origins: []string{app}}, Config{Authenticate: hook, Origins: []string{"*"}}, true},
	} {
		a := newAuthority(t, c.before)
		g, _ := a.ForRequest(request("Cookie", "session="+hs256(t, nil), "Origin", app))
		reload(t, a, c.after)
		if _, err := a.Recheck(g); errors.Is(err, ErrExpired) != c.ends {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAStaleCookieIsToldFromAStaleHeader(t *testing.T) {
	a := newAuthority(t, Config{JWTSecret: testSecret, Cookie: "session"})
	stale := hs256(t, jwt.MapClaims{"exp": 1})
	for name, value := range map[string]string{"Cookie": "session=" + stale, "Authorization": "Bearer " + stale} {
		if _, err := a.ForRequest(request(name, value)); !errors.Is(err, ErrExpired) || errors.Is(err, ErrCookie) != (name == "Cookie") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnAppsHook(t *testing.T) {
	a := newAuthority(t, Config{APIKey: testKey, Authenticate: func(r *http.Request) (*Claims, error) {
		switch strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") {
		case "ada":
			return &Claims{Subject: "ada", Subscribe: []string{"chat.*"}, Publish: []string{"chat.7"}}, nil
		case "root":
			return &Claims{Subject: "root", Operator: true}, nil
		case "without keys":
			return &Claims{Subject: "bob", SubscribeViews: []TopicView{{"fleet", ackproto.View{}}}}, nil
		case "outage":
			return nil, ackproto.Errorf(ackproto.Unavailable, "no database")
		case "":
			return nil, nil
		}
		return nil, errors.New("no session hunter2")
	}})
	as := func(credential string) (*Grant, error) {
		return a.ForRequest(request("Authorization", "Bearer "+credential))
	}
	g, _ := as("ada")
	wantAccess(t, g, "chat.7", "all", "all")
	for _, credential := range []string{"root", testKey} {
		if g, err := as(credential); err != nil || !g.MayOperate() {
			t.Errorf("%s is no operator: %v", credential, err)
		}
	}
	if g, _ := a.ForRequest(request()); !g.IsAnonymous() {
		t.Error("a request that the hook does not know must be anonymous")
	}
	for credential, want := range map[string]ackproto.Code{"without keys": ackproto.Unauthorized, "outage": ackproto.Unavailable, "eve": ackproto.Unauthorized} {
		if _, err := as(credential); err == nil || ackproto.AsError(err).Code != want || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", credential, err, want)
		}
	}
}

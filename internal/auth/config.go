package auth

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// The shortest secrets that are accepted, in bytes. RFC 7518 asks for 256 bits
// under HS256, whose tokens let anybody test guesses offline.
const (
	MinAPIKey    = 16
	MinJWTSecret = 32
)

// Config says which credentials exist. With none, access control is off.
type Config struct {
	APIKey    string // may do everything
	JWTSecret string // verifies HS256 tokens

	// JWKSURL verifies an identity provider's tokens, instead of JWTSecret.
	// They must carry Issuer and Audience.
	JWKSURL  string
	Issuer   string
	Audience string

	// Public holds the Match of each rule whose topics anybody may read.
	Public []string
}

// Enabled reports whether callers need credentials.
func (c Config) Enabled() bool { return c.APIKey != "" || c.JWTSecret != "" || c.JWKSURL != "" }

// Check refuses settings that are weak or incomplete. Its errors hold no secret.
func (c Config) Check() error {
	if c.APIKey != "" {
		if err := checkAPIKey(c.apiKey()); err != nil {
			return err
		}
	}
	if c.JWTSecret != "" {
		if err := checkJWTSecret(c.JWTSecret); err != nil {
			return err
		}
	}
	switch {
	case c.JWKSURL == "" && (c.Issuer != "" || c.Audience != ""):
		return errors.New("auth.issuer and auth.audience apply to the tokens of auth.jwks_url, which is not set")
	case c.JWKSURL == "":
		return nil
	case c.JWTSecret != "":
		return errors.New("tokens are verified either with GATEWAY_JWT_SECRET or with auth.jwks_url: unset one")
	case c.Issuer == "" || c.Audience == "":
		return errors.New("auth.jwks_url needs auth.issuer and auth.audience, or tokens meant for other services would be accepted")
	}
	return checkJWKSURL(c.JWKSURL)
}

// apiKey drops the newline that a key read from a file ends in, and that no
// header could carry.
func (c Config) apiKey() string { return strings.TrimSpace(c.APIKey) }

func checkAPIKey(key string) error { return checkLength("GATEWAY_API_KEY", key, MinAPIKey) }

func checkJWTSecret(secret string) error {
	return checkLength("GATEWAY_JWT_SECRET", secret, MinJWTSecret)
}

func checkLength(name, secret string, least int) error {
	if len(secret) < least {
		return fmt.Errorf("%s has %d bytes and needs at least %d; make one with: openssl rand -hex 32", name, len(secret), least)
	}
	return nil
}

func checkJWKSURL(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !IsLoopback(u.Hostname())) {
		return errors.New("auth.jwks_url must be an https URL, or an http URL on loopback")
	}
	return nil
}

// IsLoopback reports whether a host, without its port, can only mean this
// machine. It asks no DNS server, since a foreign name may resolve to loopback.
func IsLoopback(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

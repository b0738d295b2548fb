// Package auth turns a credential, the API key or a JWT, into what it grants.
// Everything is closed until a grant or a public rule opens it.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/socket"
)

// KeySubject is the identity of the API key. No token may claim it.
const KeySubject = "api-key"

// An Authority checks credentials. It implements socket.Access, and all its
// methods may overlap.
type Authority struct {
	keyDigest []byte    // nil without an API key
	tokens    *verifier // nil where tokens are not accepted

	rules  []hub.Rule
	public []string

	operator, anonymous grant
}

// New returns the authority of a gateway with the given rules. With a JWKS URL
// it fetches the keys, and keeps them fresh until ctx ends.
func New(ctx context.Context, config Config, rules []hub.Rule, logger *slog.Logger) (*Authority, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	a := &Authority{rules: rules, public: config.Public}
	everything := []string{"*"}
	a.operator = grant{authority: a, subject: KeySubject, subscribe: everything, publish: everything}
	a.anonymous = grant{authority: a}
	if config.APIKey != "" {
		digest := sha256.Sum256([]byte(config.apiKey()))
		a.keyDigest = digest[:]
	}
	var err error
	switch {
	case config.JWTSecret != "":
		a.tokens = secretVerifier(config.JWTSecret)
	case config.JWKSURL != "":
		a.tokens, err = jwksVerifier(ctx, config, logger)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

// Authenticate checks the API key or a token. Its error is an *ackproto.Error
// that never quotes the credential, and wraps socket.ErrTokenExpired where the
// token's age is all that is wrong.
func (a *Authority) Authenticate(credential string) (socket.Grant, error) {
	if len(credential) > MaxToken {
		return nil, refusal("the token has %d bytes and the limit is %d: grant patterns, not lists of topics", len(credential), MaxToken)
	}
	if a.isKey(credential) {
		return &a.operator, nil
	}
	if a.tokens == nil {
		return nil, refusal("this is not the API key, and the gateway is not set up to accept tokens")
	}
	claims, err := a.tokens.verify(credential)
	if err != nil {
		return nil, err
	}
	return &grant{
		authority: a,
		subject:   claims.Subject,
		expiresAt: claims.ExpiresAt.Time,
		subscribe: claims.Subscribe,
		publish:   claims.Publish,
	}, nil
}

// isKey compares digests, so that its time tells nothing of the key or its length.
func (a *Authority) isKey(credential string) bool {
	if a.keyDigest == nil {
		return false
	}
	digest := sha256.Sum256([]byte(credential))
	return subtle.ConstantTimeCompare(digest[:], a.keyDigest) == 1
}

// Anonymous is what a caller without a credential may do: read public topics.
func (a *Authority) Anonymous() socket.Grant { return &a.anonymous }

// IsOperator reports whether g came from the API key.
func (a *Authority) IsOperator(g socket.Grant) bool { return g == socket.Grant(&a.operator) }

// isPublic goes by the first matching rule, so a narrow private rule can stand
// before a wide public one.
func (a *Authority) isPublic(topic string) bool {
	for i := range a.rules {
		if rule := &a.rules[i]; ackproto.Match(rule.Match, topic) {
			return rule.Policy != ackproto.Wait && slices.Contains(a.public, rule.Match)
		}
	}
	return false
}

type grant struct {
	authority          *Authority
	subject            string
	expiresAt          time.Time
	subscribe, publish []string
}

func (g *grant) Subject() string      { return g.subject }
func (g *grant) ExpiresAt() time.Time { return g.expiresAt }

func (g *grant) MaySubscribe(topic string) bool {
	return matchesAny(g.subscribe, topic) || g.authority.isPublic(topic)
}

func (g *grant) MayPublish(topic string) bool { return matchesAny(g.publish, topic) }

func matchesAny(patterns []string, topic string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return ackproto.Match(pattern, topic) })
}

func refusal(format string, args ...any) error {
	return ackproto.Errorf(ackproto.Unauthorized, format, args...)
}

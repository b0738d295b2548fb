package auth

import (
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/spillway-gateway/spillway/internal/socket"
)

// MaxToken is the longest credential, in bytes.
const MaxToken = 32 << 10

// clockSkew is how far ahead of the gateway's an issuer's clock may run. It
// forgives an early nbf, never a late exp.
const clockSkew = time.Minute

// A Token is what a JWT grants.
type Token struct {
	Subject            string
	ExpiresAt          time.Time
	Subscribe, Publish []string // patterns
}

// Sign returns t as a JWT that a gateway with this secret accepts.
func (t Token) Sign(secret string) (string, error) {
	if err := checkJWTSecret(secret); err != nil {
		return "", err
	}
	c := claims{Subscribe: t.Subscribe, Publish: t.Publish}
	c.Subject, c.ExpiresAt = t.Subject, jwt.NewNumericDate(t.ExpiresAt)
	if err := c.checkSubject(); err != nil {
		return "", err
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString([]byte(secret))
}

type claims struct {
	jwt.RegisteredClaims
	Subscribe jwt.ClaimStrings `json:"subscribe,omitempty"`
	Publish   jwt.ClaimStrings `json:"publish,omitempty"`
}

// checkSubject keeps identities apart: named consumers and idempotency keys
// belong to a subject.
func (c *claims) checkSubject() error {
	switch c.Subject {
	case "":
		return errors.New("the token needs a sub")
	case KeySubject:
		return fmt.Errorf("the sub %q is reserved for the API key", KeySubject)
	}
	return nil
}

type verifier struct {
	parser *jwt.Parser
	key    jwt.Keyfunc
	signer string // completes "the token is not signed "
}

func newParser(algorithms []string, options ...jwt.ParserOption) *jwt.Parser {
	return jwt.NewParser(append(options, jwt.WithValidMethods(algorithms), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew))...)
}

func secretVerifier(secret string) *verifier {
	var key any = []byte(secret)
	return &verifier{
		parser: newParser([]string{jwt.SigningMethodHS256.Alg()}),
		key:    func(*jwt.Token) (any, error) { return key, nil },
		signer: "with HS256 and the gateway's secret",
	}
}

var errExpired = fmt.Errorf("%w (%w)", refusal("the token has expired: get a new one"), socket.ErrTokenExpired)

// verify words its own errors, since the library's may quote the token.
func (v *verifier) verify(token string) (*claims, error) {
	var c claims
	_, err := v.parser.ParseWithClaims(token, &c, v.key)
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return nil, refusal("this is neither the API key nor a JWT with a string sub, a number exp and lists of patterns")
	case err != nil && !errors.Is(err, jwt.ErrTokenInvalidClaims):
		return nil, refusal("the token is not signed %s", v.signer)
	case c.ExpiresAt == nil:
		return nil, refusal("the token needs an exp")
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing), errors.Is(err, jwt.ErrTokenInvalidIssuer), errors.Is(err, jwt.ErrTokenInvalidAudience):
		return nil, refusal("the token's iss and aud must be the gateway's auth.issuer and auth.audience")
	case !time.Now().Before(c.ExpiresAt.Time):
		return nil, errExpired
	case err != nil:
		return nil, refusal("the token is not valid yet: check its nbf and the clocks")
	}
	if err := c.checkSubject(); err != nil {
		return nil, refusal("%v", err)
	}
	return &c, nil
}

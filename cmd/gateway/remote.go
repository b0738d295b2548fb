package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
)

const apiKeyVariable = "GATEWAY_API_KEY"

// remote holds the flags of every command that talks to a running gateway.
type remote struct {
	URL       string `env:"GATEWAY_URL" default:"http://127.0.0.1:8080" help:"The gateway's address."`
	Token     string `env:"GATEWAY_TOKEN" placeholder:"TOKEN" help:"A token or the API key; without one, GATEWAY_API_KEY is used."`
	TokenFile string `placeholder:"FILE" help:"A file that holds the token instead. It is read again before the token expires."`
}

func (r *remote) dial(ctx context.Context, std *stdio) (*client.Client, error) {
	return client.Dial(ctx, r.URL, client.Options{
		Token: r.token,
		OnRetry: func(err error, delay time.Duration) {
			warn(std, "%v; reconnecting in %v", err, delay.Round(10*time.Millisecond))
		},
	})
}

func (r *remote) token(context.Context) (string, error) {
	if r.TokenFile == "" {
		return r.fixedToken(), nil
	}
	text, err := os.ReadFile(r.TokenFile)
	token := strings.TrimSpace(strings.TrimPrefix(string(text), byteOrderMark))
	if token == "" {
		return "", cmp.Or(err, fmt.Errorf("%s is empty", r.TokenFile))
	}
	return token, nil
}

func (r *remote) fixedToken() string {
	return strings.TrimSpace(cmp.Or(r.Token, os.Getenv(apiKeyVariable)))
}

// explain rewords the gateway's request for a token, which is meant for programs.
func (r *remote) explain(err error) error {
	anonymous := r.fixedToken() == "" && r.TokenFile == ""
	if anonymous && (refusalCode(err) == ackproto.Unauthorized || closeCause(err) == ackproto.CauseUnauthorized) {
		return errors.New("unauthorized: pass --token, or set GATEWAY_TOKEN or GATEWAY_API_KEY")
	}
	return err
}

func refusalCode(err error) ackproto.Code {
	if refusal, ok := errors.AsType[*ackproto.Error](err); ok {
		return refusal.Code
	}
	return ""
}

func closeCause(err error) ackproto.Cause {
	if closed, ok := errors.AsType[*client.CloseError](err); ok {
		return closed.Cause
	}
	return ""
}

func warn(std *stdio, format string, args ...any) {
	fmt.Fprintf(std.err, "gateway: "+format+"\n", args...)
}

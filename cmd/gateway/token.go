package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/internal/auth"
	"github.com/spillway-gateway/spillway/internal/config"
)

type tokenCommand struct {
	Sub       string   `required:"" placeholder:"NAME" help:"Whom the token is for."`
	Subscribe []string `placeholder:"PATTERN" help:"Topics that it may read; * matches any run of characters. Repeat it for more."`
	Publish   []string `placeholder:"PATTERN" help:"Topics that it may publish to."`
	TTL       string   `default:"1h" help:"How long it lasts, such as 15m, 1h or 30d."`
}

func (c *tokenCommand) Run(std *stdio) error {
	secret := os.Getenv(jwtSecretVariable)
	if secret == "" {
		return errors.New("set " + jwtSecretVariable + " to the gateway's secret")
	}
	ttl, ok := config.ParseDuration(c.TTL)
	if !ok || ttl < time.Second {
		return errors.New("--ttl must be a second or more, with its unit, such as 15m, 1h or 30d")
	}
	patterns := slices.Concat(c.Subscribe, c.Publish)
	if len(patterns) == 0 {
		return errors.New("the token would allow nothing: add --subscribe or --publish")
	}
	for _, pattern := range patterns {
		if !config.IsPattern(pattern) {
			return fmt.Errorf("the pattern %q matches no topic: use letters, digits, ._-: and *", pattern)
		}
	}
	token, err := auth.Token{Subject: c.Sub, ExpiresAt: time.Now().Add(ttl), Subscribe: c.Subscribe, Publish: c.Publish}.Sign(secret)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(std.out, token)
	return err
}

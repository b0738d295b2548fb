package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/demo"
	"github.com/spillway-gateway/spillway/internal/server"
)

type demoCommand struct {
	Running running `embed:""`
}

const demoGreeting = `
Open %[1]s for a simulated fleet, live. Ctrl-C stops it.

  The three policies side by side   %[1]s/demo/slow-reader
  The operator's console            %[1]s/console

`

func (c *demoCommand) Run(ctx context.Context, std *stdio) error {
	show, err := demo.Start(ctx)
	if err != nil {
		return err
	}
	greet := func(url string) { _, _ = fmt.Fprintf(std.out, demoGreeting, url) }
	return errors.Join(c.Running.serve(ctx, std, config.File{Config: show.Config}, server.Options{Demo: show.Routes}, greet), show.Close())
}

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/demo"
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
	load := func() (config.File, error) { return config.File{Config: show.Config}, nil }
	return errors.Join(c.Running.serve(ctx, std, service{load: load, demo: show.Routes, started: greet}), show.Close())
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spillway-gateway/spillway/internal/jetstream"
)

type repairCommand struct {
	Settings configFlags `embed:""`
	Into     string      `placeholder:"NEW" help:"Copy all that is left into this new directory or, on outside servers, this new namespace."`
}

func (c *repairCommand) Run(ctx context.Context, std *stdio) error {
	cfg, err := c.Settings.load()
	if err != nil {
		return err
	}
	store := cfg.Store
	logger := slog.New(slog.NewTextHandler(std.err, &slog.HandlerOptions{Level: slog.LevelError}))
	report, err := jetstream.Repair(ctx, store, c.Into, logger)
	for _, finding := range report.Findings {
		fmt.Fprintf(std.out, "%s: %s\n", cmp.Or(finding.Topic, "the store"), finding.What)
	}
	target, setting := "DIRECTORY", "--data-dir "
	if store.URL != "" {
		target, setting = "NAMESPACE", "store.nats.namespace: "
	}
	switch {
	case err != nil:
		return err
	case c.Into != "":
		fmt.Fprintf(std.out, "Copied what is left (topics: %d). To use it, start the gateway with %s%s\n", report.Topics, setting, c.Into)
	case len(report.Findings) == 0:
		fmt.Fprintf(std.out, "The store is whole (topics: %d)\n", report.Topics)
	default:
		return errors.New("the store is damaged: to keep what is left, run this again with --into " + target)
	}
	return nil
}

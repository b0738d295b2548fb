package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/jetstream"
)

type repairCommand struct {
	Config  string `env:"GATEWAY_CONFIG" placeholder:"FILE" help:"The YAML config file, for its store settings."`
	DataDir string `env:"GATEWAY_DATA_DIR" placeholder:"DIR" help:"The data directory; ./spillway-data by default."`
	NATSURL string `name:"nats-url" env:"GATEWAY_NATS_URL" placeholder:"URL" help:"Outside NATS servers, if the store is there."`
	Into    string `placeholder:"NEW" help:"Copy all that is left into this new directory or, on outside servers, this new namespace."`
}

func (c *repairCommand) Run(ctx context.Context, std *stdio) (err error) {
	var cfg config.File
	if c.Config != "" {
		if cfg, err = config.Load(c.Config); err != nil {
			return err
		}
	}
	store := cfg.Store
	store.DataDir, store.URL = cmp.Or(c.DataDir, store.DataDir), cmp.Or(c.NATSURL, store.URL)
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

package main

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/server"
)

// Secrets have no flags, since a command line is visible to other users.
const (
	apiKeyVariable    = "GATEWAY_API_KEY"
	jwtSecretVariable = "GATEWAY_JWT_SECRET"
)

type serveCommand struct {
	Config  string    `env:"GATEWAY_CONFIG" placeholder:"FILE" help:"The YAML config file."`
	DataDir string    `env:"GATEWAY_DATA_DIR" placeholder:"DIR" help:"Where durable topics are stored; ./spillway-data by default."`
	NATSURL string    `name:"nats-url" env:"GATEWAY_NATS_URL" placeholder:"URL" help:"Outside NATS servers, with commas between them, through which every topic is shared."`
	Feed    feedFlags `embed:""`
	Running running   `embed:""`
}

// running holds the flags of every command that runs a gateway.
type running struct {
	Listen    string     `env:"GATEWAY_LISTEN" placeholder:"HOST:PORT" help:"Where to listen; 127.0.0.1:8080 by default."`
	LogLevel  slog.Level `env:"GATEWAY_LOG_LEVEL" default:"info" help:"debug, info, warn or error."`
	LogFormat string     `env:"GATEWAY_LOG_FORMAT" default:"text" enum:"text,json" help:"text or json."`
}

func (c *serveCommand) Run(ctx context.Context, std *stdio) (err error) {
	var cfg config.File
	if c.Config != "" {
		if cfg, err = config.Load(c.Config); err != nil {
			return err
		}
	}
	cfg.Store.DataDir, cfg.Store.URL = cmp.Or(c.DataDir, cfg.Store.DataDir), cmp.Or(c.NATSURL, cfg.Store.URL)
	if err := c.Feed.addTo(ctx, &cfg.Config, c.Running.logger(std.err)); err != nil {
		return err
	}
	return c.Running.serve(ctx, std, cfg, server.Options{}, func(string) {})
}

// serve runs a gateway until ctx ends. It calls started with the gateway's URL.
func (r *running) serve(ctx context.Context, std *stdio, cfg config.File, options server.Options, started func(url string)) error {
	cfg.Listen = cmp.Or(r.Listen, cfg.Listen)
	cfg.Auth.APIKey, cfg.Auth.JWTSecret = os.Getenv(apiKeyVariable), os.Getenv(jwtSecretVariable)
	options.Logger = r.logger(std.err)
	gateway, err := server.Start(cfg, options)
	if err != nil {
		return err
	}
	options.Logger.Info("listening", "url", gateway.URL(), "access_control", cfg.Auth.Enabled(), "version", currentVersion())
	started(gateway.URL())
	tendHeap(ctx)
	<-ctx.Done()
	options.Logger.Info("stopping")
	gateway.Stop(context.WithoutCancel(ctx))
	return nil
}

func (r *running) logger(out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: r.LogLevel}
	if r.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

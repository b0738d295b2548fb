package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spillway-gateway/spillway/internal/config"
)

type checkCommand struct {
	File   string `arg:"" optional:"" help:"The YAML config file."`
	Config string `env:"GATEWAY_CONFIG" placeholder:"FILE" help:"The same, as serve takes it."`
}

func (c *checkCommand) Run(std *stdio) error {
	path := cmp.Or(c.File, c.Config)
	if path == "" {
		return errors.New("name the file to check, as in: gateway check gateway.yaml")
	}
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(std.out, "%s is valid (rules: %d, feeds: %d)\n", path, len(cfg.Topics), len(cfg.Feeds))
	return err
}

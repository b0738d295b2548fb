// Package config reads a gateway's config file. An unknown key or a bad value
// is an error that names its line.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/bridge"
)

// Config is everything that a gateway is started with. Zero values mean defaults.
type Config struct {
	Listen  string
	Origins []string
	TLS     TLS
	// Drain is the period over which sockets are closed at a stop.
	Drain time.Duration

	Tiles, TilesCredit string

	Topics []hub.Rule
	// Positions are keyed by the Match of their rule.
	Positions map[string]Position
	// Public holds the Match of each rule whose topics need no token to read.
	Public map[string]bool

	Feeds  []bridge.Feed
	Limits Limits
}

// TLS names the files of a certificate and its key.
type TLS struct{ Cert, Key string }

// Load reads the config file at path.
func Load(path string) (Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Config{}, err
	}
	return Parse(path, data)
}

// Parse reads a config, with ${VAR} in its values taken from the environment.
// Errors begin with name.
func Parse(name string, data []byte) (Config, error) {
	var c Config
	if err := c.parse(data); err != nil {
		return Config{}, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

func (c *Config) parse(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for seen := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return c.checkFeeds()
		} else if err != nil {
			return err
		}
		root := document.Content[0]
		if isNull(root) {
			continue
		}
		if seen {
			return faultAt(root, "a second document begins here: remove the --- before it")
		}
		seen = true
		if err := c.read(root); err != nil {
			return err
		}
	}
}

func (c *Config) read(root *yaml.Node) error {
	return section{
		"listen":       text(&c.Listen),
		"origins":      texts(&c.Origins),
		"tls":          section{"cert": text(&c.TLS.Cert), "key": text(&c.TLS.Key)}.requiring("cert", "key"),
		"drain":        duration(&c.Drain),
		"tiles":        text(&c.Tiles),
		"tiles_credit": text(&c.TilesCredit),
		"topics":       list(c.readRule),
		"feeds":        list(c.readFeed),
		"limits":       c.Limits.settings().read,
	}.read(root)
}

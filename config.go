package spillway

import (
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/session"
	"github.com/spillway-gateway/spillway/internal/storage"
)

// Config is the config file as a Go value. Zero values mean the defaults that
// docs/configuration.md gives.
type Config struct {
	// Topics are tried in order, and the first that matches governs a topic.
	// Without any, every topic is [Disconnect].
	Topics []Rule
	// Feeds are polled into topics.
	Feeds []Feed
	// Origins are the other sites whose pages may use the gateway, such as
	// https://app.example or https://*.example.com.
	Origins []string
	// Auth holds the secrets behind tokens and the API key.
	Auth AuthConfig
	// Store says where durable topics are kept. It needs [Options.Store].
	Store  StoreConfig
	Limits Limits
	// Drain is the period over which Shutdown closes the sockets: 5 s.
	Drain time.Duration
	// Tiles is the URL of the map page's tiles, with {z}, {x} and {y}.
	// TilesCredit is their attribution.
	Tiles, TilesCredit string
}

type (
	// A Rule gives the policy and bounds of the topics that match it.
	Rule = hub.Rule
	// A Feed connects a polled URL to a topic.
	Feed = bridge.Feed
	// AuthConfig says which credentials exist.
	AuthConfig = auth.Config
	// StoreConfig says where topics are stored.
	StoreConfig = storage.Config
	// Limits bound the gateway. Its fields Hub, Socket and HTTP have the types below.
	Limits = config.Limits
	// HubLimits bound topics, and the memory that they hold.
	HubLimits = hub.Limits
	// SocketLimits bound sockets and event streams.
	SocketLimits = session.Limits
	// HTTPLimits bound requests.
	HTTPLimits = config.HTTPLimits
)

// The policies of a [Rule], which say what happens when a reader falls behind.
const (
	// Wait holds the topic's publishers until the reader makes room.
	Wait = ackproto.Wait
	// Latest skips what a newer event of the same key has made stale.
	Latest = ackproto.Latest
	// Disconnect cuts the reader off. It can resume from the topic's log.
	Disconnect = ackproto.Disconnect
)

// LoadConfig reads a YAML config file. Its errors name the line. Secrets are
// never in the file: set them in the result's Auth.
func LoadConfig(path string) (Config, error) { return mounted(config.Load(path)) }

// ParseConfig is [LoadConfig] for the text of a file.
func ParseConfig(yaml []byte) (Config, error) { return mounted(config.Parse("config", yaml)) }

func mounted(file config.File, err error) (Config, error) {
	if err == nil && (file.Listen != "" || file.TLS != config.TLS{}) {
		err = errListens
	}
	return Config(file.Config), err
}

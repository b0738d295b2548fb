package target

import (
	_ "embed"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/spillway-gateway/spillway/loadtest/internal/protocol"
)

var (
	//go:embed peers/bun.js
	bunServer []byte
	//go:embed peers/centrifugo.yaml
	centrifugoConfig []byte
)

var recipes = map[string]struct {
	protocol protocol.Protocol
	command  func(*launch) (command, error)
	tokens   bool
}{
	Gateway:    {protocol.Gateway{}, (*launch).gateway, true},
	Bun:        {protocol.Bun{}, (*launch).bun, false},
	NATS:       {protocol.NATS{}, (*launch).nats, false},
	Centrifugo: {protocol.Centrifugo{}, (*launch).centrifugo, true},
}

// TakesTokens reports whether the named server can check a JWT on each socket.
func TakesTokens(name string) bool { return recipes[name].tokens }

// TakesPosts reports whether the named server can be published to over HTTP.
func TakesPosts(name string) bool {
	_, ok := recipes[name].protocol.(protocol.Poster)
	return ok
}

func (l *launch) gateway() (command, error) {
	c := command{binary: l.GatewayBinary, args: []string{"serve", "--listen", l.URL.Host}}
	if l.needs.Tokens {
		c.env = append(c.env, "GATEWAY_JWT_SECRET="+l.secret)
	}
	config := map[string]any{}
	if l.needs.TLS {
		config["tls"] = map[string]string{"cert": l.certFile, "key": l.keyFile}
	}
	if rules := slices.Clone(l.needs.Rules); rules != nil {
		for i := range rules {
			rules[i].Match = l.Prefix + rules[i].Match
		}
		config["topics"] = rules
	}
	if len(config) == 0 {
		return c, nil
	}
	var err error
	c.args, c.configName = append(c.args, "--config"), "gateway.yaml"
	c.config, err = yaml.Marshal(config)
	return c, err
}

func (l *launch) bun() (command, error) {
	return command{
		binary:     peers[Bun].binary(l.PeersDir),
		env:        []string{"PORT=" + l.URL.Port(), "CERT_FILE=" + l.certFile, "KEY_FILE=" + l.keyFile, "DO_NOT_TRACK=1"},
		configName: "server.js",
		config:     bunServer,
	}, nil
}

func (l *launch) nats() (command, error) {
	security := "no_tls: true"
	if l.needs.TLS {
		security = fmt.Sprintf("tls: {cert_file: %q, key_file: %q, timeout: 30}", l.certFile, l.keyFile)
	}
	// The port for plain NATS cannot be turned off, so it is left to chance.
	const config = "host: %q\nport: -1\nwebsocket: {listen: %q, %s}\n"
	return command{
		binary:     peers[NATS].binary(l.PeersDir),
		args:       []string{"--config"},
		configName: "nats.conf",
		config:     fmt.Appendf(nil, config, loopback, l.URL.Host, security),
	}, nil
}

func (l *launch) centrifugo() (command, error) {
	env := []string{
		"CENTRIFUGO_HTTP_SERVER_ADDRESS=" + loopback,
		"CENTRIFUGO_HTTP_SERVER_PORT=" + l.URL.Port(),
		"CENTRIFUGO_CLIENT_TOKEN_HMAC_SECRET_KEY=" + l.secret,
	}
	if l.needs.TLS {
		env = append(env,
			"CENTRIFUGO_HTTP_SERVER_TLS_ENABLED=true",
			"CENTRIFUGO_HTTP_SERVER_TLS_CERT_PEM="+l.certFile,
			"CENTRIFUGO_HTTP_SERVER_TLS_KEY_PEM="+l.keyFile)
	}
	return command{
		binary:     peers[Centrifugo].binary(l.PeersDir),
		args:       []string{"--config"},
		env:        env,
		configName: "centrifugo.yaml",
		config:     centrifugoConfig,
	}, nil
}

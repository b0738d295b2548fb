package jetstream

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

func (s *Store) connect() (*client, error) {
	c := &client{requests: semaphore.NewWeighted(maxRequests), reads: semaphore.NewWeighted(maxReads)}
	options := []nats.Option{
		nats.Name("spillway"),
		nats.NoEcho(),
		nats.NoCallbacksAfterClientClose(),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectBufSize(-1), // a write fails at once, rather than landing long after
		nats.SyncQueueLen(maxBatchMessages + 1),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { s.health.probeNow.ring() }),
		nats.ReconnectHandler(func(*nats.Conn) {
			s.spawn(func(context.Context) { s.consumers.verifyAll() })
			s.health.probeNow.ring()
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				s.health.denied.Store(&err)
			} else {
				s.logger.Warn("NATS", "error", err)
			}
		}),
	}
	var err error
	if s.shared {
		c.patience = 2 * time.Second
		outside, optionsErr := outsideOptions(s.config)
		if optionsErr != nil {
			return nil, optionsErr
		}
		c.conn, err = nats.Connect(s.config.URL, append(options, outside...)...)
	} else {
		c.patience = 10 * time.Second // nothing gets lost on the way, but a disk may be slow
		c.conn, err = nats.Connect("", append(options, nats.InProcessServer(s.embedded.server))...)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", servers(s.config), err)
	}
	if c.js, err = jetstream.New(c.conn); err != nil {
		c.conn.Close()
		return nil, err
	}
	return c, nil
}

var errBadURL = errors.New("the URL is malformed: write it like nats://user:password@host:4222, with commas between servers, " +
	"and percent-encode any punctuation in a password or token")

// checkURL refuses a URL in which part of a secret would be taken for a host,
// and so be looked up and quoted in an error.
func checkURL(c Config) error {
	servers := strings.Split(c.URL, ",")
	for i, server := range servers {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		parsed, err := url.Parse(server)
		if err != nil || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") ||
			parsed.User == nil && strings.Contains(strings.Join(servers[i:], ""), "@") {
			return errBadURL
		}
	}
	return nil
}

func outsideOptions(c Config) ([]nats.Option, error) {
	if err := checkURL(c); err != nil {
		return nil, err
	}
	options := []nats.Option{nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3), nats.FlusherTimeout(5 * time.Second)}
	if c.Credentials != "" {
		options = append(options, nats.UserCredentials(c.Credentials))
	}
	if c.CA != "" {
		options = append(options, nats.RootCAs(c.CA))
	}
	if c.Cert != "" {
		options = append(options, nats.ClientCert(c.Cert, c.Key))
	}
	if c.NKey == "" {
		return options, nil
	}
	nkey, err := nats.NkeyOptionFromSeed(c.NKey)
	return append(options, nkey), err
}

// servers returns the URLs without their passwords and tokens.
func servers(c Config) string {
	if at := strings.LastIndex(c.URL, "@"); at >= 0 {
		return c.URL[at+1:] // a secret may hold commas, so only what follows the last is safe
	}
	return c.URL
}

package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Keys in the metadata of each stream.
const (
	formatKey     = "spillway_format"
	generationKey = "spillway_generation"
)

const (
	codeNoPeers        = 10005
	codeNotClustered   = 10074
	codeInvalidRequest = 10025
	// minPayload leaves room for a feed's status and a useful part of a record.
	minPayload = 256 << 10
)

func newGeneration() string { return strings.ToLower(rand.Text()[:6]) }

func (s *Store) streamConfigs() []jetstream.StreamConfig {
	subjects := func(kind string) []string { return []string{s.namespace + "." + kind + ".>"} }
	configs := []jetstream.StreamConfig{
		{Name: s.log.name, Subjects: subjects("log")},
		{Name: s.state.name, Subjects: subjects("state"), AllowMsgTTL: true},
		{Name: s.consumers.stream.name, Subjects: subjects("consumer"), MaxMsgsPerSubject: 1},
	}
	if s.shared {
		configs[0].RePublish = &jetstream.RePublish{Source: subjects("log")[0], Destination: subjects("live")[0]}
		configs = append(configs, jetstream.StreamConfig{Name: s.feeds.name, Subjects: subjects("feed"), MaxMsgsPerSubject: 1})
	}
	metadata := map[string]string{formatKey: formatVersion, generationKey: newGeneration()}
	for i := range configs {
		c := &configs[i]
		c.Storage, c.Discard, c.AllowDirect, c.Metadata = jetstream.FileStorage, jetstream.DiscardNew, true, metadata
		// No message has an id, yet a starting server reads all that lie in this window.
		c.Duplicates = 100 * time.Millisecond
	}
	return configs
}

// provision creates the streams that are missing, and returns the store's
// generation. It changes no stream that exists.
func (s *Store) provision(ctx context.Context) (generation string, err error) {
	if payload := s.conn.MaxPayload(); payload < minPayload {
		return "", fmt.Errorf("the server's max_payload is %d bytes: raise it to at least %d", payload, minPayload)
	}
	replicas := cmp.Or(s.config.Replicas, 3)
	for _, config := range s.streamConfigs() {
		config.Replicas = replicas
		info, err := s.findOrCreate(ctx, config)
		if err != nil {
			return "", fmt.Errorf("stream %s: %w", config.Name, err)
		}
		if err := checkStream(info.Config); err != nil {
			return "", fmt.Errorf("stream %s: %w", config.Name, err)
		}
		replicas = info.Config.Replicas // the others follow the log
		generation = cmp.Or(generation, info.Config.Metadata[generationKey])
	}
	if s.embedded != nil {
		return s.embedded.generation, nil
	}
	return generation, nil
}

func checkStream(c jetstream.StreamConfig) error {
	if found := c.Metadata[formatKey]; found == "" {
		return fmt.Errorf("its metadata has no %s: put that back if an edit removed it, or choose another store.nats.namespace if the stream is not a gateway's", formatKey)
	} else if found != formatVersion {
		return unknownFormat(found)
	}
	if c.MaxAge > 0 || c.Discard != jetstream.DiscardNew || c.Retention != jetstream.LimitsPolicy {
		return errors.New("it is set to discard messages, which only the gateway may do: remove its maximum age, and set it to discard new messages")
	}
	return nil
}

func unknownFormat(found string) error {
	return fmt.Errorf("it has format %q and this gateway reads only format %q, so nothing was changed: use the gateway that wrote it", found, formatVersion)
}

// peersPatience is how long a cluster that is still starting has to find room
// for all replicas.
const peersPatience = 10 * time.Second

func (s *Store) findOrCreate(ctx context.Context, config jetstream.StreamConfig) (*jetstream.StreamInfo, error) {
	if !s.shared {
		config.Replicas = 1
	}
	for started := time.Now(); ; {
		info, err := stream{config.Name, s.client}.info(ctx)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			if err = s.create(ctx, config); err == nil {
				continue
			}
		}
		switch refusal, refused := errors.AsType[*jetstream.APIError](err); {
		case err == nil:
			return info, nil
		case hasCode(err, codeNotClustered) && s.config.Replicas == 0:
			config.Replicas = 1
		case hasCode(err, codeNoPeers):
			// A server that is down is no reason to settle for fewer replicas for good.
			if known := len(s.conn.Servers()); s.config.Replicas == 0 && known == 2 && time.Since(started) > peersPatience {
				config.Replicas = 2
			}
		case hasCode(err, codeInvalidRequest):
			return nil, fmt.Errorf("%w; the servers must be version 2.11 or later", err)
		case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse): // another gateway was first
		case refused && (refusal.Code != 503 || hasCode(err, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount)):
			return nil, err
		case errors.Is(err, nats.ErrNoResponders) && s.conn.ConnectedClusterName() == "":
			return nil, errors.New("JetStream is not enabled on the server")
		}
		if pause(ctx, retryPause) != nil {
			return nil, err
		}
	}
}

func (s *Store) create(ctx context.Context, config jetstream.StreamConfig) error {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	_, err := s.js.CreateStream(ctx, config)
	if err == nil && s.shared {
		s.logger.Info("created a stream", "name", config.Name, "replicas", config.Replicas)
	}
	return err
}

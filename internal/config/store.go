package config

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/spillway-gateway/spillway/internal/storage"
)

func (c *Config) readStore(node *yaml.Node) error {
	s := &c.Store
	nats := section{
		"url":         text(&s.URL),
		"credentials": text(&s.Credentials),
		"nkey":        text(&s.NKey),
		"ca":          text(&s.CA),
		"tls":         section{"cert": text(&s.Cert), "key": text(&s.Key)}.requiring("cert", "key"),
		"namespace": scalar("up to 32 small letters, digits and dashes", func(value string) bool {
			s.Namespace = value
			return storage.ValidNamespace(value)
		}),
		"replicas": func(node *yaml.Node) error {
			if count(&s.Replicas)(node) != nil || s.Replicas > 5 {
				return errors.New("must be a whole number from 1 to 5")
			}
			return nil
		},
	}
	return section{
		"data_dir":      text(&s.DataDir),
		"max_bytes":     size(&s.MaxBytes),
		"max_consumers": count(&s.MaxConsumers),
		"discard":       texts(&s.Discard),
		"nats":          nats.read,
	}.read(node)
}

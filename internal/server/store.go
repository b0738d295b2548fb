package server

import (
	"errors"
	"slices"

	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/internal/jetstream"
)

// openStore starts or joins NATS if any topic needs it. Either result may be nil.
func (s *Server) openStore(rules []hub.Rule) (_ hub.Store, _ bridge.Cluster, err error) {
	cfg := s.config.Store
	if cfg.URL == "" && !slices.ContainsFunc(rules, func(rule hub.Rule) bool { return rule.Durable }) {
		return nil, nil, s.checkUnusedStore(rules)
	}
	if s.store, err = jetstream.Open(cfg, rules, s.logger); err != nil {
		return nil, nil, err
	}
	s.atEnd(s.store.Close)
	if s.store.Shared() {
		return s.store, s.store, nil
	}
	return s.store, nil, nil
}

// checkUnusedStore keeps the removal of the last durable rule from hiding stored
// events. Data in the default directory may be another gateway's, so that only
// gets a warning.
func (s *Server) checkUnusedStore(rules []hub.Rule) error {
	cfg := s.config.Store
	if cfg.DataDir == "" && len(cfg.Discard) == 0 {
		if jetstream.HasData(jetstream.DefaultDataDir) {
			s.logger.Warn("no rule is durable, so the topics in the data directory are not served", "data_dir", jetstream.DefaultDataDir)
		}
		return nil
	}
	if !jetstream.HasData(cfg.Dir()) {
		return nil
	}
	store, err := jetstream.Open(cfg, rules, s.logger)
	if err == nil {
		store.Close()
	} else if errors.Is(err, jetstream.ErrLocked) {
		return nil // the gateway that has it serves them
	}
	return err
}

func (s *Server) storeReady() error {
	if s.store == nil {
		return nil
	}
	return s.store.Ready()
}

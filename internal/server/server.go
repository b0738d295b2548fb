// Package server assembles a gateway from its parts, and stops them in order.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/httpapi"
	"github.com/spillway-gateway/spillway/internal/jetstream"
	"github.com/spillway-gateway/spillway/internal/metrics"
	"github.com/spillway-gateway/spillway/internal/socket"
)

const defaultDrain = 5 * time.Second

// Options are what a program, rather than a config file, gives a gateway.
type Options struct {
	Logger *slog.Logger // nil logs nothing
	// Demo, where set, gets the requests under /demo/api/ and turns the demo's pages on.
	Demo http.Handler
}

// A Server is a running gateway.
type Server struct {
	config    config.Config
	logger    *slog.Logger
	url       string
	metrics   *metrics.Metrics
	authority *auth.Authority  // nil without a secret
	store     *jetstream.Store // nil if every topic is in memory
	hub       *hub.Hub
	feeds     *bridge.Bridge
	sockets   *socket.Server
	http      *http.Server
	releases  []func()
	serving   sync.WaitGroup
	stopping  atomic.Bool
	stopOnce  sync.Once
}

// Start returns a gateway that is listening. Stop must follow.
func Start(cfg config.Config, options Options) (_ *Server, err error) {
	s := &Server{config: cfg, logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler))}
	defer func() {
		if err != nil {
			s.release()
		}
	}()
	s.fitToDescriptors()
	s.config.Limits = s.config.Limits.WithDefaults()
	limits, rules := s.config.Limits, cfg.Rules()
	s.metrics = metrics.New(rules)
	s.metrics.ShowLimits(limits.Hub, limits.Socket.Connections)
	if err := s.startAuthority(rules); err != nil {
		return nil, err
	}
	listener, err := s.listen()
	if err != nil {
		return nil, err
	}
	s.atEnd(func() { listener.Close() })

	store, cluster, err := s.openStore(rules)
	if err != nil {
		return nil, err
	}
	s.hub = hub.New(hub.Options{Yield: socket.Yield, Rules: rules, Store: store, Limits: limits.Hub, Observer: s.metrics})
	s.atEnd(s.hub.Close)
	s.metrics.WatchHub(s.hub)
	if s.feeds, err = bridge.Start(s.hub, bridge.Options{Feeds: cfg.Feeds, Cluster: cluster, Logger: s.logger}); err != nil {
		return nil, err
	}
	s.metrics.WatchFeeds(s.feeds)
	s.sockets = socket.New(socket.Options{Hub: s.hub, Limits: limits.Socket, Observer: s.metrics, Logger: s.logger})
	if s.authority != nil {
		s.sockets.Access = s.authority
	}
	s.serve(listener, &httpapi.API{
		Config: &s.config, Authority: s.authority, Hub: s.hub, Sockets: s.sockets, Feeds: s.feeds,
		Store: s.store, Metrics: s.metrics, Ready: s.ready, Demo: options.Demo,
	})
	return s, nil
}

// atEnd adds a step to release, which takes the last one first.
func (s *Server) atEnd(step func()) { s.releases = append(s.releases, step) }

func (s *Server) release() {
	for _, step := range slices.Backward(s.releases) {
		step()
	}
}

func (s *Server) startAuthority(rules []hub.Rule) (err error) {
	if !s.config.Auth.Enabled() {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.atEnd(cancel)
	s.authority, err = auth.New(ctx, s.config.Auth, rules, s.logger)
	return err
}

func (s *Server) serve(listener net.Listener, api *httpapi.API) {
	s.http = api.Server(s.logger)
	s.serving.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("no longer accepting connections", "error", err)
		}
	})
}

// URL returns the gateway's address, such as http://127.0.0.1:8080.
func (s *Server) URL() string { return s.url }

func (s *Server) ready() error {
	if s.stopping.Load() {
		return ackproto.Errorf(ackproto.Unavailable, "the gateway is shutting down")
	}
	return s.storeReady()
}

// Stop fails readiness, answers held publishers, flushes what was accepted and
// closes the sockets over the drain period. If ctx ends first, the remaining
// connections are dropped. No goroutine is left when it returns.
func (s *Server) Stop(ctx context.Context) {
	s.stopOnce.Do(func() {
		s.stopping.Store(true)
		s.feeds.Stop()
		s.hub.StopPublishing()
		s.sockets.Drain(ctx, cmp.Or(s.config.Drain, defaultDrain))
		s.stopHTTP(ctx)
		s.sockets.Drain(ctx, 0) // those that arrived meanwhile
		s.release()
	})
}

func (s *Server) stopHTTP(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // its only error is from the listener, which is closed already
	}
	s.serving.Wait()
}

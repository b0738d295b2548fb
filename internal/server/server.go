// Package server assembles a gateway from its parts, and stops them in order.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/httpapi"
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
	config   config.Config
	logger   *slog.Logger
	url      string
	hub      *hub.Hub
	feeds    *bridge.Bridge
	sockets  *socket.Server
	http     *http.Server
	serving  sync.WaitGroup
	stopping atomic.Bool
	stopOnce sync.Once
}

// Start returns a gateway that is listening. Stop must follow.
func Start(cfg config.Config, options Options) (*Server, error) {
	s := &Server{config: cfg, logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler))}
	listener, url, err := listen(&cfg)
	if err != nil {
		return nil, err
	}
	rules := cfg.Rules()
	observer := metrics.New(rules)
	s.url, s.hub = url, hub.New(hub.Options{Rules: rules, Limits: cfg.Limits.Hub, Observer: observer})
	observer.WatchHub(s.hub)
	if s.feeds, err = bridge.Start(s.hub, bridge.Options{Feeds: cfg.Feeds, Logger: s.logger}); err != nil {
		s.hub.Close()
		return nil, errors.Join(err, listener.Close())
	}
	s.sockets = socket.New(socket.Options{Hub: s.hub, Limits: cfg.Limits.Socket, Observer: observer, Logger: s.logger})
	api := httpapi.API{
		Config: &s.config, Hub: s.hub, Sockets: s.sockets, Feeds: s.feeds, Metrics: observer, Ready: s.ready, Demo: options.Demo,
	}
	s.serve(listener, api.Handler())
	return s, nil
}

func (s *Server) serve(listener net.Listener, routes http.Handler) {
	s.http = &http.Server{
		Handler:           routes,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    128 << 10,
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
	}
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
	return nil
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
		s.hub.Close()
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

// Package demo gives a gateway something to show: a simulated bus
// operator behind a real polled feed, and small topics for the slow reader page.
package demo

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/internal/config"
)

const fleetTopic = "fleet"

// A Demo is a running upstream, and what a gateway needs to show it.
type Demo struct {
	Config config.Config
	// Routes serves the island's tiles and the switch that breaks the upstream.
	Routes http.Handler

	upstream *http.Server
}

// Start serves the upstream on a free loopback port. Close must follow.
func Start(ctx context.Context) (*Demo, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the simulated upstream: %w", err)
	}
	operator := &upstream{fleet: newFleet(), started: time.Now()}
	d := &Demo{
		Config:   configure("http://" + listener.Addr().String() + "/vehicles"),
		Routes:   routes(operator),
		upstream: &http.Server{Handler: http.HandlerFunc(operator.serveVehicles), ReadHeaderTimeout: time.Minute},
	}
	go func() { _ = d.upstream.Serve(listener) }() // a failure shows as a silent feed
	return d, nil
}

// Close stops the upstream.
func (d *Demo) Close() error { return d.upstream.Close() }

func configure(upstreamURL string) config.Config {
	// The slow reader page has to fill these within seconds, at ten events a second.
	const window, queue, retain = 4, 16, 120
	return config.Config{
		Drain:       100 * time.Millisecond, // there is no crowd whose return must be spread
		Tiles:       "." + tilesPath,        // relative, so that it works under a path prefix
		TilesCredit: "A simulated fleet on an invented island",
		Topics: []hub.Rule{
			{Match: fleetTopic, Policy: ackproto.Latest},
			{Match: "wait.*", Policy: ackproto.Wait, Window: window, Queue: queue},
			{Match: "latest.*", Policy: ackproto.Latest, Window: window},
			{Match: "disconnect.*", Policy: ackproto.Disconnect, Window: window, Queue: queue, Retain: retain},
			{Match: "*", Policy: ackproto.Disconnect},
		},
		Feeds: []bridge.Feed{{
			Name:     "buses",
			Topic:    fleetTopic,
			Interval: time.Second,
			Source:   httpsource.Config{URL: upstreamURL, Shape: httpsource.Shape{Records: "vehicles", Key: "id"}},
		}},
	}
}

func routes(operator *upstream) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+tilesPath, serveTile)
	mux.HandleFunc("GET "+switchPath, operator.getSwitch)
	mux.HandleFunc("PUT "+switchPath, operator.putSwitch)
	return mux
}

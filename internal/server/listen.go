package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/spillway-gateway/spillway/internal/config"
)

const defaultListen = "127.0.0.1:8080"

// listen opens the gateway's port. Plain connections are left as the bare
// *net.TCPConn that the sockets' fast path needs.
func listen(cfg *config.Config) (listener net.Listener, url string, err error) {
	address, err := net.ResolveTCPAddr("tcp", cmp.Or(cfg.Listen, defaultListen))
	if err != nil {
		return nil, "", err
	}
	if !address.IP.IsLoopback() {
		return nil, "", fmt.Errorf("refusing to listen on %s, which is not loopback", address)
	}
	var certificate tls.Certificate
	if cfg.TLS.Cert != "" {
		if certificate, err = tls.LoadX509KeyPair(cfg.TLS.Cert, cfg.TLS.Key); err != nil {
			return nil, "", fmt.Errorf("tls: %w", err)
		}
	}
	// The gateway's own pings find dead peers, and multipath TCP costs time on each send.
	options := net.ListenConfig{KeepAlive: -1}
	options.SetMultipathTCP(false)
	if listener, err = options.Listen(context.Background(), "tcp", address.String()); err != nil {
		return nil, "", err
	}
	if cfg.TLS.Cert == "" {
		return listener, "http://" + listener.Addr().String(), nil
	}
	secure := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1"}}
	return tls.NewListener(listener, secure), "https://" + listener.Addr().String(), nil
}

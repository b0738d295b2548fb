package spillway

import (
	"net"

	"github.com/spillway-gateway/spillway/internal/link"
)

// Listener wraps the TCP listener of an app that ends TLS itself, and must lie
// directly beneath the TLS:
//
//	server.ServeTLS(spillway.Listener(listener), certFile, keyFile)
//
// The gateway is correct behind any listener. But only on plain TCP, or behind
// this one, can it write to a socket without starting a goroutine.
func Listener(inner net.Listener) net.Listener { return link.Listener(inner) }

package spillway

import (
	"crypto/tls"
	"net"

	"github.com/spillway-gateway/spillway/internal/link"
)

// TLSListener is [tls.NewListener] for an app that ends TLS itself. Sockets work
// behind any listener, but behind this one the gateway writes to them without a
// goroutine for each write. inner should yield plain [*net.TCPConn] values.
func TLSListener(inner net.Listener, config *tls.Config) net.Listener {
	return tls.NewListener(link.Listener(inner), config)
}

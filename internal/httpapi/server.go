package httpapi

import (
	"context"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/auth"
	"github.com/spillway-gateway/spillway/internal/config"
)

const (
	// idleTimeout outlasts that of common proxies, which should be the ones to hang up.
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 2 * auth.MaxToken
	// maxSurplus connections past the limit are told why they are refused.
	// Any more are closed unread.
	maxSurplus = 1024
)

// Server returns an HTTP server of a gateway, bounded by the limits.
func Server(gateway http.Handler, limits config.HTTPLimits, logger *slog.Logger) *http.Server {
	gate := &connectionGate{limit: int64(limits.Connections)}
	return &http.Server{
		Handler:           gateway,
		ReadHeaderTimeout: limits.HandshakeTimeout,
		ReadTimeout:       limits.TransferTimeout,
		WriteTimeout:      limits.TransferTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnContext:       gate.enter,
		ConnState:         gate.track,
		ErrorLog:          log.New(serverLog{logger}, "", 0),
	}
}

// A connectionGate counts the connections that have not become sockets.
type connectionGate struct {
	limit int64
	open  atomic.Int64
}

type surplusKey struct{}

func (g *connectionGate) enter(ctx context.Context, conn net.Conn) context.Context {
	surplus := g.open.Add(1) - g.limit
	if surplus > maxSurplus {
		conn.Close()
	}
	if surplus > 0 {
		return context.WithValue(ctx, surplusKey{}, true)
	}
	return ctx
}

func (g *connectionGate) track(_ net.Conn, state http.ConnState) {
	if state == http.StateHijacked || state == http.StateClosed {
		g.open.Add(-1)
	}
}

// checkRoom refuses a request that comes too late, or on a connection too many.
// The probes are spared: a busy gateway that seemed dead would be restarted.
func (a *API) checkRoom(c echo.Context) error {
	surplus := c.Request().Context().Value(surplusKey{}) != nil
	switch path := c.Path(); {
	case path == "/healthz" || path == "/readyz":
		if surplus {
			return hangUp(c.Response(), nil)
		}
	case a.closed.Load():
		return hangUp(c.Response(), ackproto.Errorf(ackproto.Unavailable, "the gateway has shut down"))
	case surplus:
		return hangUp(c.Response(), ackproto.Errorf(ackproto.OverLimit, "the gateway has all the HTTP connections it may (limits.http_connections): try again shortly"))
	}
	return nil
}

// serverLog passes on net/http's complaints. Failed TLS handshakes are the
// internet's background noise, and anybody could fill a log with them.
type serverLog struct{ logger *slog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	message, level := strings.TrimSpace(string(line)), slog.LevelError
	if strings.Contains(message, "TLS handshake error") {
		level = slog.LevelDebug
	}
	l.logger.Log(context.Background(), level, message)
	return len(line), nil
}

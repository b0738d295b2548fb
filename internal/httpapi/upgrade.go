package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
)

// upgrade leaves credentials to the socket, which can tell a browser why it is refused.
func (a *API) upgrade(c echo.Context) error {
	if c.Request().Header.Get("Upgrade") == "" {
		return ackproto.Errorf(ackproto.BadRequest, "this route takes a WebSocket; a proxy must pass on the headers Upgrade and Connection")
	}
	return a.Sockets.Upgrade(handshakeWriter{c.Response().Writer}, c.Request())
}

// A handshakeWriter sends a 101 past an app's middleware. Some of it, such as
// echo's Gzip, holds a status back until the body comes, and a handshake has none.
type handshakeWriter struct{ http.ResponseWriter }

type wrapper interface{ Unwrap() http.ResponseWriter }

func (w handshakeWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w handshakeWriter) WriteHeader(status int) {
	to := w.ResponseWriter
	for outer, ok := to.(wrapper); ok && status == http.StatusSwitchingProtocols; outer, ok = to.(wrapper) {
		to = outer.Unwrap()
	}
	to.WriteHeader(status)
}

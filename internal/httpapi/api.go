// Package httpapi holds the gateway's HTTP routes.
package httpapi

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/jetstream"
	"github.com/spillway-gateway/spillway/internal/metrics"
	"github.com/spillway-gateway/spillway/internal/socket"
	"github.com/spillway-gateway/spillway/web"
)

// An API is the parts of a gateway that its routes use.
type API struct {
	Config *config.Config // with the defaults of its Limits filled in
	// Authority is nil without a secret. This machine may then do everything,
	// and no other anything.
	Authority *auth.Authority
	Hub       *hub.Hub
	Sockets   *socket.Server
	Feeds     *bridge.Bridge
	Store     *jetstream.Store // nil if every topic is in memory
	Metrics   *metrics.Metrics
	// Ready returns why the gateway should get no new traffic, or nil.
	Ready func() error
	// Demo, where set, gets the requests under /demo/api/.
	Demo http.Handler

	bodies *bodyReader
	pages  *pageWriter
	site   http.Handler
}

// Handler returns every route.
func (a *API) Handler() http.Handler {
	a.bodies, a.pages = newBodyReader(a.Config.Limits), newPageWriter(a.Config.Limits)
	a.site = web.Handler(web.Options{Tiles: a.Config.Tiles, TilesCredit: a.Config.TilesCredit, Demo: a.Demo != nil})
	e := echo.New()
	e.HTTPErrorHandler = a.handleError
	e.Use(a.admit)
	getOrHead := []string{http.MethodGet, http.MethodHead}

	e.GET("/v1/ws", a.upgrade)
	e.POST("/v1/topics/:topic", a.publish)
	e.GET("/v1/topics/:topic", a.read)
	e.GET("/v1/topics/:topic/info", a.describe)

	e.GET("/v1/topics", a.forOperators(a.listTopics))
	e.GET("/v1/connections", a.forOperators(a.listConnections))
	e.DELETE("/v1/connections/:id", a.forOperators(a.kick))
	e.GET("/v1/consumers", a.forOperators(a.listConsumers))
	e.DELETE("/v1/consumers/:topic/:name", a.forOperators(a.deleteConsumer))
	e.GET("/v1/feeds", a.forOperators(a.listFeeds))
	e.GET("/v1/stats", a.forOperators(a.stats))
	e.GET("/metrics", a.forOperators(echo.WrapHandler(a.Metrics.Handler())))

	e.Match(getOrHead, "/healthz", healthy)
	e.Match(getOrHead, "/readyz", a.ready)

	if a.Demo != nil {
		e.GET("/demo/api/*", echo.WrapHandler(a.Demo))
		e.PUT("/demo/api/*", a.forOperators(echo.WrapHandler(a.Demo)))
	}
	return e
}

// upgrade leaves credentials to the socket, which can tell a browser why it is refused.
func (a *API) upgrade(c echo.Context) error {
	if c.Request().Header.Get("Upgrade") == "" {
		return ackproto.Errorf(ackproto.BadRequest, "this route takes a WebSocket; a proxy must pass on the headers Upgrade and Connection")
	}
	a.Sockets.ServeHTTP(c.Response().Writer, c.Request())
	return nil
}

func healthy(c echo.Context) error { return c.String(http.StatusOK, "ok\n") }

func (a *API) ready(c echo.Context) error {
	if err := a.Ready(); err != nil {
		return err
	}
	return healthy(c)
}

// handleError also serves the pages: they have every path that no route has.
func (a *API) handleError(err error, c echo.Context) {
	switch {
	case c.Response().Committed:
	case errors.Is(err, echo.ErrMethodNotAllowed):
		a.refuse(c, http.StatusMethodNotAllowed, &ackproto.Error{
			Code: ackproto.BadRequest, Message: "this route takes only " + c.Response().Header().Get("Allow"),
		})
	case !errors.Is(err, echo.ErrNotFound):
		refusal := ackproto.AsError(err)
		a.refuse(c, refusal.Code.Status(), refusal)
	case strings.HasPrefix(c.Request().URL.Path, "/v1/"):
		a.refuse(c, http.StatusNotFound, &ackproto.Error{
			Code: ackproto.NotFound, Message: "no route has this path; a topic's is /v1/topics/{topic}",
		})
	default:
		a.site.ServeHTTP(c.Response(), c.Request())
	}
}

func (a *API) refuse(c echo.Context, status int, refusal *ackproto.Error) {
	header := c.Response().Header()
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		header.Set("Retry-After", "1")
	}
	if refusal.Code == ackproto.Unavailable {
		header.Set("Connection", "close") // a new one may reach another gateway
	}
	a.Metrics.Refused(refusal.Code)
	_ = c.JSON(status, map[string]any{"error": refusal}) // fails only when the caller has gone
}

// hangUp makes err the connection's last reply, so that net/http does not wait
// for the rest of a body before it answers.
func hangUp(c echo.Context, err error) error {
	c.Response().Header().Set("Connection", "close")
	return err
}

// pathParam returns a part of the path. echo leaves it escaped if the client
// escaped more than it had to, as encodeURIComponent does with a colon.
func pathParam(c echo.Context, name string) string {
	if value, err := url.PathUnescape(c.Param(name)); err == nil && c.Request().URL.RawPath != "" {
		return value
	}
	return c.Param(name)
}

// queryNumber returns a whole number from the query, or fallback if it is absent.
func queryNumber(c echo.Context, name string, fallback uint64) (uint64, error) {
	if !c.QueryParams().Has(name) {
		return fallback, nil
	}
	number, err := strconv.ParseUint(c.QueryParam(name), 10, 63)
	if err != nil {
		return 0, ackproto.Errorf(ackproto.BadRequest, "%s must be a whole number, not below 0", name)
	}
	return number, nil
}

// Package httpapi holds the gateway's HTTP routes.
package httpapi

import (
	"net/http"
	"net/url"
	"strconv"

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

// Package httpapi holds the gateway's HTTP routes.
package httpapi

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/metrics"
	"github.com/spillway-gateway/spillway/internal/socket"
	"github.com/spillway-gateway/spillway/web"
)

// An API is the parts of a gateway that its routes use.
type API struct {
	Config  *config.Config
	Hub     *hub.Hub
	Sockets *socket.Server
	Feeds   *bridge.Bridge
	Metrics *metrics.Metrics
	// Ready returns why the gateway should get no new traffic, or nil.
	Ready func() error
	// Demo, where set, gets the requests under /demo/api/.
	Demo http.Handler
}

// Handler returns every route.
func (a *API) Handler() http.Handler {
	e := echo.New()
	e.HTTPErrorHandler = writeError
	e.Pre(refuseForeignOrigins)

	e.GET("/v1/ws", func(c echo.Context) error {
		a.Sockets.ServeHTTP(c.Response().Writer, c.Request())
		return nil
	})
	e.POST("/v1/topics/:topic", a.publish)
	e.GET("/v1/topics/:topic", a.read)
	e.GET("/v1/topics/:topic/info", a.describe)

	e.GET("/v1/topics", a.listTopics)
	e.GET("/v1/connections", a.listConnections)
	e.DELETE("/v1/connections/:id", a.kick)
	e.GET("/v1/feeds", a.listFeeds)
	e.GET("/v1/stats", a.stats)
	e.GET("/metrics", echo.WrapHandler(a.Metrics.Handler()))

	e.GET("/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	e.GET("/readyz", a.ready)

	e.RouteNotFound("/v1/*", func(echo.Context) error { return echo.ErrNotFound })
	if a.Demo != nil {
		e.Any("/demo/api/*", echo.WrapHandler(a.Demo))
	}
	pages := web.Handler(web.Options{Tiles: a.Config.Tiles, TilesCredit: a.Config.TilesCredit, Demo: a.Demo != nil})
	e.RouteNotFound("/*", echo.WrapHandler(pages))
	return e
}

func refuseForeignOrigins(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if origin := c.Request().Header.Get("Origin"); origin != "" {
			if from, err := url.Parse(origin); err != nil || from.Host != c.Request().Host {
				return ackproto.Errorf(ackproto.Forbidden, "pages from %q may not use this gateway: add it to origins", origin)
			}
		}
		return next(c)
	}
}

func (a *API) ready(c echo.Context) error {
	if err := a.Ready(); err != nil {
		return err
	}
	return c.String(http.StatusOK, "ok\n")
}

func writeError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	refusal := ackproto.AsError(err)
	status := refusal.Code.Status()
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
		status = routing.Code
		refusal = &ackproto.Error{Code: ackproto.NotFound, Message: "no route takes this method and path: check both"}
	}
	if status == http.StatusServiceUnavailable {
		c.Response().Header().Set("Retry-After", "1")
	}
	_ = c.JSON(status, map[string]any{"error": refusal}) // fails only when the caller has gone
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

package httpapi

import (
	"math"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
)

func (a *API) listTopics(c echo.Context) error {
	return c.JSON(http.StatusOK, map[string]any{"topics": a.Hub.AllTopics(c.Request().Context())})
}

func (a *API) listConnections(c echo.Context) error {
	limit, err := queryNumber(c, "limit", math.MaxInt)
	if err != nil {
		return err
	}
	if c.QueryParams().Has("subject") && c.QueryParam("subject") == "" {
		return ackproto.Errorf(ackproto.BadRequest, "subject is empty: leave it out to list everybody")
	}
	total, slowest := a.Sessions.Connections(int(limit), c.QueryParam("subject"))
	return c.JSON(http.StatusOK, map[string]any{"total": total, "connections": slowest})
}

func (a *API) kick(c echo.Context) error {
	if !a.Sessions.Kick(pathParam(c, "id")) {
		return ackproto.Errorf(ackproto.NotFound, "no open connection has this id: see /v1/connections")
	}
	return c.NoContent(http.StatusNoContent)
}

func (a *API) listFeeds(c echo.Context) error {
	return c.JSON(http.StatusOK, map[string]any{"feeds": a.Feeds.Statuses()})
}

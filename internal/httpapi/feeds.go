package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
)

func (a *API) listUncovered(c echo.Context) error {
	const usual, most = 1000, 10_000
	limit, err := queryNumber(c, "limit", usual)
	if err != nil {
		return err
	}
	keys, found := a.Feeds.Uncovered(pathParam(c, "name"), c.QueryParam("after"), int(min(limit, most)))
	if !found {
		return ackproto.Errorf(ackproto.NotFound, "no feed has this name: see /v1/feeds")
	}
	return c.JSON(http.StatusOK, keys)
}

package httpapi

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/storage"
)

func (a *API) listConsumers(c echo.Context) (err error) {
	consumers := []storage.ConsumerStatus{}
	if a.Store != nil {
		if consumers, err = a.Store.Consumers(c.Request().Context()); err != nil {
			return err
		}
	}
	return c.JSON(http.StatusOK, map[string]any{"consumers": consumers})
}

func (a *API) deleteConsumer(c echo.Context) error {
	if a.Store == nil {
		return ackproto.Errorf(ackproto.NotFound, "no topic is durable, so there are no named consumers")
	}
	if err := a.Store.DeleteConsumer(c.Request().Context(), pathParam(c, "topic"), c.QueryParam("subject"), pathParam(c, "name")); err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}

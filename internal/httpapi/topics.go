package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/config"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

const defaultPage = 1000

var contentTypeJSON = []string{echo.MIMEApplicationJSON}

func (a *API) publish(c echo.Context) error {
	topic := pathParam(c, "topic")
	caller, err := a.callerOf(c)
	if err == nil {
		_, err = caller.mayPublish(topic)
	}
	if err != nil {
		return hangUp(c.Response(), err)
	}
	receipt, err := a.publishBody(c, hub.Request{Topic: topic, Parsed: true, Caller: caller.subject(), IdempotencyKey: c.Request().Header.Get("Idempotency-Key")})
	// The reply's time starts now, however long the body took or the publish was held.
	// This fails only on a closed connection.
	_ = http.NewResponseController(c.Response().Writer).SetWriteDeadline(time.Now().Add(a.bodies.timeout))
	if err != nil {
		return err
	}
	c.Response().Header()["Content-Type"] = contentTypeJSON
	_, err = c.Response().Write(appendReceipt(make([]byte, 0, 96), receipt))
	return err
}

// appendReceipt spares the busiest route a reflecting encoder. An epoch is
// letters and digits, which need no escaping.
func appendReceipt(text []byte, receipt ackproto.Receipt) []byte {
	text = append(append(text, `{"epoch":"`...), receipt.Epoch...)
	text = strconv.AppendUint(append(text, `","first":`...), receipt.First, 10)
	text = strconv.AppendUint(append(text, `,"last":`...), receipt.Last, 10)
	if receipt.Duplicate {
		text = append(text, `,"duplicate":true`...)
	}
	return append(text, "}\n"...)
}

func (a *API) publishBody(c echo.Context, request hub.Request) (receipt ackproto.Receipt, err error) {
	err = a.bodies.read(c.Response().Writer, c.Request(), func(text []byte) (err error) {
		if request.Events, err = wirefmt.ParseEvents(text); err == nil {
			receipt, err = a.Hub.Publish(c.Request().Context(), request)
		}
		return err
	})
	return receipt, err
}

// authorizeRead returns the request's topic, and which of its keys the caller may see.
func (a *API) authorizeRead(c echo.Context) (topic string, scope hub.Scope, err error) {
	caller, err := a.callerOf(c)
	if err != nil {
		return "", nil, err
	}
	topic = pathParam(c, "topic")
	scope, err = caller.mayRead(topic)
	return topic, scope, err
}

func (a *API) read(c echo.Context) error {
	topic, _, err := a.authorizeRead(c)
	if err != nil {
		return err
	}
	since, err := queryNumber(c, "since", 0)
	if err != nil {
		return err
	}
	limit, err := queryNumber(c, "limit", defaultPage)
	if err != nil {
		return err
	}
	ctx, position := c.Request().Context(), ackproto.Position{Epoch: c.QueryParam("epoch"), Seq: since}
	return a.pages.send(c.Response(), c.Request(), func() (hub.Page, error) {
		return a.Hub.Read(ctx, topic, hub.ReadOptions{Since: &position, Limit: int(limit)})
	})
}

// describe tells a reader what it needs to show a topic.
func (a *API) describe(c echo.Context) error {
	topic, _, err := a.authorizeRead(c)
	if err != nil {
		return err
	}
	rule, err := a.Hub.Rule(topic)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, struct {
		Policy   ackproto.Policy `json:"policy"`
		Durable  bool            `json:"durable"`
		Position config.Position `json:"position,omitzero"`
	}{rule.Policy, rule.Durable, a.settings.Load().Positions[rule.Match]})
}

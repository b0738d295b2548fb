package httpapi

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"sync"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/config"
)

const (
	defaultPage = 1000
	// maxPooledBody keeps one large request from pinning its buffer.
	maxPooledBody = 1 << 20
)

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (a *API) publish(c echo.Context) error {
	body := bodies.Get().(*bytes.Buffer)
	defer func() {
		if body.Cap() <= maxPooledBody {
			body.Reset()
			bodies.Put(body)
		}
	}()
	if err := a.readBody(c, body); err != nil {
		return err
	}
	events, err := ackproto.ParseEvents(body.Bytes())
	if err != nil {
		return err
	}
	receipt, err := a.Hub.Publish(c.Request().Context(), hub.Request{
		Topic: pathParam(c, "topic"), Events: events, IdempotencyKey: c.Request().Header.Get("Idempotency-Key"),
	})
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, receipt)
}

func (a *API) readBody(c echo.Context, into *bytes.Buffer) error {
	limit := int64(a.Sockets.Limits.MessageBytes)
	var err error = &http.MaxBytesError{Limit: limit}
	if c.Request().ContentLength <= limit {
		_, err = into.ReadFrom(http.MaxBytesReader(c.Response().Writer, c.Request().Body, limit))
	}
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		return ackproto.Errorf(ackproto.TooBig, "the body is larger than %d bytes (limits.message_bytes): split it", limit)
	} else if err != nil {
		return ackproto.Errorf(ackproto.BadRequest, "the body did not arrive whole: send it again")
	}
	return nil
}

func (a *API) read(c echo.Context) error {
	since, err := queryNumber(c, "since", 0)
	if err != nil {
		return err
	}
	limit, err := queryNumber(c, "limit", defaultPage)
	if err != nil {
		return err
	}
	position := &ackproto.Position{Epoch: c.QueryParam("epoch"), Seq: since}
	page, err := a.Hub.Read(c.Request().Context(), pathParam(c, "topic"), position, int(limit))
	if err != nil {
		return err
	}
	return writePage(c, page)
}

// writePage streams the events as the hub encoded them.
func writePage(c echo.Context, page hub.Page) error {
	head, err := json.Marshal(struct {
		Epoch string             `json:"epoch"`
		Seq   uint64             `json:"seq"`
		Next  *ackproto.Position `json:"next,omitempty"`
		Gap   *ackproto.Gap      `json:"gap,omitempty"`
	}{page.Epoch, page.Seq, page.Next, page.Gap})
	if err != nil {
		return err
	}
	c.Response().Header().Set("Content-Type", echo.MIMEApplicationJSON)
	out := bufio.NewWriterSize(c.Response(), 64<<10) // keeps its first error for Flush
	_, _ = out.Write(append(head[:len(head)-1], `,"events":[`...))
	for i, event := range page.Events {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_, _ = out.Write(event)
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}

// describe tells a reader what it needs to show a topic.
func (a *API) describe(c echo.Context) error {
	rule, err := a.Hub.Rule(pathParam(c, "topic"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, struct {
		Policy   ackproto.Policy `json:"policy"`
		Durable  bool            `json:"durable"`
		Position config.Position `json:"position,omitzero"`
	}{rule.Policy, rule.Durable, a.Config.Positions[rule.Match]})
}

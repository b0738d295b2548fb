package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

var contentTypeJSON = []string{echo.MIMEApplicationJSON}

// publish lets go of the body before it waits, so a topic that is held keeps no
// room from the others.
func (a *API) publish(c echo.Context) error {
	w, r := c.Response().Writer, c.Request()
	request := hub.Request{Topic: pathParam(c, "topic"), IdempotencyKey: r.Header.Get("Idempotency-Key"), Parsed: true}
	caller, err := a.callerOf(c)
	if err == nil {
		request.Caller = caller.subject()
		request.Scope, err = caller.mayPublish(request.Topic)
	}
	if err != nil {
		return hangUp(w, err)
	}
	var pending hub.Pending
	err = a.bodies.read(w, r, func(text []byte) (err error) {
		if request.Events, err = wirefmt.ParseEvents(text); err == nil {
			pending = a.Hub.Submit(request)
		}
		return err
	})
	if err != nil {
		return a.answer(c, nil, err)
	}
	receipt, err := pending.Wait(r.Context())
	return a.answer(c, append(wirefmt.AppendReceipt(make([]byte, 0, 96), receipt), '\n'), err)
}

// A submission is one topic's part of a batch.
type submission struct {
	topic   string
	pending hub.Pending
	refusal error // where it did not reach the hub
}

// publishBatch submits to every topic before it waits for any.
func (a *API) publishBatch(c echo.Context) error {
	w, r := c.Response().Writer, c.Request()
	caller, err := a.callerOf(c)
	if err == nil && caller.anonymous() {
		err = ackproto.Errorf(ackproto.Unauthorized, "to publish, send a token or the API key as Authorization: Bearer")
	}
	if err != nil {
		return hangUp(w, err)
	}
	var submissions []submission
	err = a.bodies.read(w, r, func(text []byte) error {
		entries, err := wirefmt.ParseBatch(text, a.bodies.maxBytes)
		if err == nil {
			submissions = a.submit(entries, caller, r.Header.Get("Idempotency-Key"))
		}
		return err
	})
	if err != nil {
		return a.answer(c, nil, err)
	}
	text := append(make([]byte, 0, 96*(len(submissions)+1)), `{"results":[`...)
	for i, s := range submissions {
		if i > 0 {
			text = append(text, ',')
		}
		receipt, err := s.pending.Wait(r.Context())
		if err = cmp.Or(s.refusal, err); err != nil {
			a.Metrics.Refused(ackproto.AsError(err).Code)
		}
		text = wirefmt.AppendResult(text, s.topic, receipt, err)
	}
	return a.answer(c, append(text, "]}\n"...), nil)
}

func (a *API) submit(entries []wirefmt.Entry, caller caller, idempotencyKey string) []submission {
	count := 0
	for _, e := range entries {
		count += len(e.Topics)
	}
	submissions := make([]submission, 0, count)
	for _, e := range entries {
		request := hub.Request{Events: e.Events, Parsed: true, Caller: caller.subject(), IdempotencyKey: cmp.Or(e.IdempotencyKey, idempotencyKey)}
		for _, request.Topic = range e.Topics {
			s := submission{topic: request.Topic}
			request.Scope, s.refusal = caller.mayPublish(request.Topic)
			if s.refusal = cmp.Or(s.refusal, e.Refusal); s.refusal == nil {
				s.pending = a.Hub.Submit(request)
			}
			submissions = append(submissions, s)
		}
	}
	return submissions
}

// answer sends text, or else returns err. The reply's time starts now, however
// long the body took or the publish was held.
func (a *API) answer(c echo.Context, text []byte, err error) error {
	_ = http.NewResponseController(c.Response().Writer).SetWriteDeadline(time.Now().Add(a.bodies.timeout)) // the write reports a closed connection
	if err != nil {
		return err
	}
	c.Response().Header()["Content-Type"] = contentTypeJSON
	_, err = c.Response().Write(text)
	return err
}

func (a *API) deleteTopic(c echo.Context) error {
	if err := a.Hub.Delete(c.Request().Context(), pathParam(c, "topic")); err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}

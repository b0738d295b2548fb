package httpapi

import (
	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
)

// authorize returns the request's topic and caller, if may allows it that topic.
// A caller who is refused does not learn whether the topic has a rule.
func (a *API) authorize(c echo.Context, may func(*auth.Grant, string) (hub.Scope, bool), verb string) (topic, caller string, err error) {
	topic = pathParam(c, "topic")
	if err := ackproto.CheckTopic(topic); err != nil || a.Authority == nil {
		return topic, "", err
	}
	grant, err := a.Authority.ForRequest(c.Request())
	if err != nil {
		return "", "", err
	}
	switch scope, ok := may(grant, topic); {
	case ok && scope == nil:
		return topic, grant.Subject(), nil
	case grant.IsAnonymous():
		return "", "", ackproto.Errorf(ackproto.Unauthorized, "to %s %s, send a token or the API key as Authorization: Bearer", verb, topic)
	default:
		return "", "", ackproto.Errorf(ackproto.Forbidden, "the token does not allow you to %s %s", verb, topic)
	}
}

// forOperators keeps a route for the API key.
func (a *API) forOperators(route echo.HandlerFunc) echo.HandlerFunc {
	if a.Authority == nil {
		return route
	}
	return func(c echo.Context) error {
		advice := "this route needs the API key, as Authorization: Bearer"
		if !a.settings.Load().Auth.HasAPIKey() {
			advice = "this route needs an API key, and the gateway has none: set GATEWAY_API_KEY"
		}
		grant, err := a.Authority.ForRequest(c.Request())
		switch {
		case err != nil:
			return err
		case grant.MayOperate():
			return route(c)
		case grant.IsAnonymous():
			return &ackproto.Error{Code: ackproto.Unauthorized, Message: advice}
		default:
			return &ackproto.Error{Code: ackproto.Forbidden, Message: advice}
		}
	}
}

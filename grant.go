package spillway

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"runtime/debug"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/auth"
)

// A Grant says who a caller is and what it may do. The zero Grant is an anonymous
// caller, who may read public topics or go on to present a token.
type Grant struct {
	Subject string // names the caller; required in any other Grant
	// IssuedAt is what [Gateway.Revoke] goes by, such as the time of the login.
	// Zero means now.
	IssuedAt time.Time
	// ExpiresAt, unless it is zero, ends the caller's connections. Clients then
	// come back, and Authenticate is asked again.
	ExpiresAt time.Time

	// Subscribe and Publish open whole topics. In a pattern, * stands for any
	// run of characters, so build none from text that a user chose.
	Subscribe, Publish []string
	// SubscribeViews and PublishViews open only some keys of [Latest] topics.
	SubscribeViews, PublishViews []TopicView

	// Info is what presence shows of the caller: any value that encoding/json takes.
	Info any
	// Operator allows all that the API key does, the console included.
	Operator bool
}

type (
	// A TopicView opens a [View] of the topics that match a pattern:
	//
	//	TopicView{Topic: "fleet", View: View{Where: map[string]any{"customer": "acme"}}}
	TopicView = auth.TopicView
	// A View says which keys of a [Latest] topic a reader gets.
	View = ackproto.View
)

// askApp is Options.Authenticate in the form that an Authority asks for. By then a
// socket is no longer the HTTP server's, which could not clean up after a panic.
func (g *Gateway) askApp(r *http.Request) (claims *auth.Claims, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			g.options.Logger.Error("Authenticate panicked", "panic", failure, "stack", string(debug.Stack()))
			err = ackproto.Errorf(ackproto.Unavailable, "the application could not check the request: try again")
		}
	}()
	grant, err := g.options.Authenticate(r)
	if err != nil || reflect.ValueOf(grant).IsZero() {
		return nil, err
	}
	return (*auth.Claims)(&grant), nil
}

// Revoke ends the grants and tokens that a subject has been issued so far, on every
// node, as after a logout or a change of rights. Its connections close, and their
// clients have to authenticate again. It may take up to a second.
func (g *Gateway) Revoke(ctx context.Context, subject string) error {
	switch {
	case g.authority == nil:
		return errors.New("the gateway has no access control, so there is nothing to revoke")
	case g.stopping.Load():
		return errStopping
	default:
		return g.authority.Revoke(ctx, subject)
	}
}

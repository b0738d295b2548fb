package socket

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

var parsers = sync.Pool{New: func() any { return new(wirefmt.Parser) }}

// handle acts on one message. It keeps no reference to text.
func (c *conn) handle(text []byte) {
	parser := parsers.Get().(*wirefmt.Parser)
	if len(text) <= maxPooledMessage { // a parser keeps its last text alive
		defer parsers.Put(parser)
	}
	message, err := parser.Parse(text)
	if syntax, ok := errors.AsType[*wirefmt.SyntaxError](err); ok {
		end := ending{cause: ackproto.CauseProtocolError, detail: syntax.Error()}
		if errors.Is(syntax, wirefmt.ErrInvalidUTF8) {
			end.fault = websocket.StatusInvalidFramePayloadData
		}
		c.stop(end)
		return
	}
	paced := false
	if err == nil {
		paced, err = c.dispatch(message)
	}
	if err != nil {
		c.refuse(message.ID, message.Topic, err)
	}
	if !paced {
		c.countMessage()
	}
	c.session.AwaitReplies()
}

// dispatch reports whether the message is one that flow control paces, so that
// the limit on the message rate need not.
func (c *conn) dispatch(m *ackproto.ClientMessage) (paced bool, err error) {
	switch m.Op {
	case ackproto.OpAck:
		if paced = c.session.Ack(m.Topic, m.Seq); paced {
			c.wire.restartWriteTimeout()
		}
		return paced, nil
	case ackproto.OpPublish:
		err = c.publish(m)
		return err == nil, err
	case ackproto.OpSubscribe:
		return false, c.subscribe(m.Topic, hub.SubscribeOptions{Since: m.Since, NoAcks: m.Ack != nil && !*m.Ack, Consumer: m.Consumer})
	case ackproto.OpUnsubscribe:
		c.session.Unsubscribe(m.Topic, ackproto.UnsubscribedRequested)
	default:
		c.refresh(m.Token)
	}
	return false, nil
}

func (c *conn) refuse(id []byte, topic string, err error) {
	c.session.Reply(wirefmt.AppendError(nil, id, topic, ackproto.AsError(err)))
}

func (c *conn) subscribe(topic string, options hub.SubscribeOptions) error {
	if err := c.authorize((*auth.Grant).Subscribe, "subscribe", topic); err != nil {
		return err
	}
	options.Subject = c.subject()
	if options.Consumer != "" && c.server.Access != nil && options.Subject == "" {
		return ackproto.Errorf(ackproto.Unauthorized, "a named consumer belongs to an identity: send a token with sub first")
	}
	c.measureRoundTrip(topic)
	if err := c.session.Subscribe(context.Background(), topic, options); err != nil {
		return err
	}
	c.admitted.Store(true)
	c.consumers = slices.DeleteFunc(c.consumers, func(other string) bool { return other == topic })
	if options.Consumer != "" {
		c.consumers = append(c.consumers, topic)
	}
	return nil
}

// measureRoundTrip pings ahead of a socket's first latest topic, while there is
// no backlog to delay the pong. The hub sizes that topic's window by it.
func (c *conn) measureRoundTrip(topic string) {
	if c.measured {
		return
	}
	if rule, err := c.server.Hub.Rule(topic); err == nil && rule.Policy == ackproto.Latest {
		c.measured = true
		c.ping()
	}
}

// subscribeDeferred subscribes to the topics in the URL, except those that
// still need the socket to authenticate.
func (c *conn) subscribeDeferred() {
	if c.deferred == nil || c.stopped() {
		return
	}
	c.deferred.names = slices.DeleteFunc(c.deferred.names, func(topic string) bool {
		if c.anonymous() && c.authorize((*auth.Grant).Subscribe, "", topic) != nil {
			return false
		}
		// A clone, so that the topic does not keep the whole request alive.
		if err := c.subscribe(strings.Clone(topic), hub.SubscribeOptions{NoAcks: c.deferred.noAcks}); err != nil {
			c.refuse(nil, topic, err)
		}
		return true
	})
	if len(c.deferred.names) == 0 {
		c.deferred = nil
	}
}

func (c *conn) anonymous() bool { return c.server.Access != nil && c.grant == nil }

func (c *conn) authorize(scopeOf func(*auth.Grant, string) (hub.Scope, bool), verb, topic string) error {
	may := func(grant *auth.Grant, topic string) bool {
		scope, ok := scopeOf(grant, topic)
		return ok && scope == nil
	}
	switch {
	case c.server.Access == nil:
	case c.grant == nil && !may(c.server.Access.Anonymous(), topic):
		return ackproto.Errorf(ackproto.Unauthorized, `send {"op":"auth","token":"..."} before you %s to %q`, verb, topic)
	case c.grant != nil && !may(c.grant, topic):
		return ackproto.Errorf(ackproto.Forbidden, "the token does not allow you to %s to %q", verb, topic)
	}
	return nil
}

// authenticate replaces the socket's grant, or stops the socket.
func (c *conn) authenticate(token string) bool {
	if c.server.Access == nil {
		return true
	}
	grant, err := c.server.Access.Authenticate(token)
	if errors.Is(err, auth.ErrExpired) {
		c.Stop(ackproto.CauseTokenExpired, "")
		return false
	} else if err != nil {
		c.Stop(ackproto.CauseUnauthorized, ackproto.AsError(err).Message)
		return false
	}
	c.admitted.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.grant = grant
	c.rearmLocked()
	return true
}

// refresh answers an auth message. Subscriptions that the new grant covers go
// on without a gap.
func (c *conn) refresh(token string) {
	before := c.subject()
	if !c.authenticate(token) {
		return
	}
	var expiresAt int64
	if c.grant != nil && !c.grant.ExpiresAt().IsZero() {
		expiresAt = c.grant.ExpiresAt().UnixMilli()
	}
	c.session.Reply(wirefmt.AppendAuthenticated(nil, expiresAt))
	for _, topic := range c.session.Topics() {
		othersConsumer := c.subject() != before && slices.Contains(c.consumers, topic)
		if othersConsumer || c.authorize((*auth.Grant).Subscribe, "subscribe", topic) != nil {
			c.session.Unsubscribe(topic, ackproto.UnsubscribedForbidden)
		}
	}
	c.subscribeDeferred()
}

package spillway

import (
	"context"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
)

type (
	// An Event is one item of a topic. A publisher sets Data to any JSON value and,
	// for keyed state, Key.
	Event = ackproto.Event
	// A Receipt gives the numbers that published events got.
	Receipt = ackproto.Receipt
)

// Publish publishes the events together or not at all, as the API key would. It
// returns once they are in the topic's log, which under [Wait] is when every
// reader has room. If ctx ends while they are held, nothing is published. A
// refusal is an [*ackproto.Error].
func (g *Gateway) Publish(ctx context.Context, topic string, events ...Event) (Receipt, error) {
	return g.PublishOnce(ctx, topic, "", events...)
}

// PublishOnce is [Gateway.Publish] with an idempotency key, which makes it safe to
// retry: a repeat gets the first receipt, and publishes nothing.
func (g *Gateway) PublishOnce(ctx context.Context, topic, idempotencyKey string, events ...Event) (Receipt, error) {
	return g.hub.Publish(ctx, hub.Request{Topic: topic, Events: events, IdempotencyKey: idempotencyKey, Caller: auth.KeySubject})
}

// Delete removes a topic's events, state and named consumers. Its readers get a
// gap with the reason reset.
func (g *Gateway) Delete(ctx context.Context, topic string) error {
	if g.stopping.Load() {
		return errStopping
	}
	return g.hub.Delete(ctx, topic)
}

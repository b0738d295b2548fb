package hub

import (
	"context"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/window"
)

// A policy is all that differs between Wait, Latest and Disconnect. Nothing else
// in the hub asks which of them a topic has.
type policy interface {
	contents

	// checkRule and checkSubscribe refuse what the policy cannot honour.
	checkRule(Rule) error
	checkSubscribe(*SubscribeOptions) error

	// fits reports whether a reader's queue has room for more events, and tells
	// the gate how far it has room at least.
	fits(s *subscription, adding load) bool
	// onFull deals with a reader that has no room for a request. Unless it ends
	// the subscription the request is held, and it returns when to look again.
	onFull(s *subscription, adding load, arrived time.Duration) time.Duration
	// onMoved follows each sweep of a reader and each batch that it is sent.
	onMoved(s *subscription, now time.Duration)
	// onAck follows an ack, while the request it may answer is still on record.
	onAck(s *subscription, asked *window.Ask, now time.Duration)
	// onPressure has a stalled reader give up its part of the log, if it may.
	onPressure(s *subscription)

	// needs returns the oldest Seq that the log must keep for a reader.
	needs(s *subscription) uint64
	// promises reports whether connected readers are promised every event, so
	// that neither retention nor the budget may overtake them.
	promises() bool
}

// contents is what a topic holds for new readers: its log under Wait and
// Disconnect (ordered.go), and its keyed state under Latest (snapshots.go).
type contents interface {
	defaultQueue() int
	firstWindow(*rule) int
	newState(*topic) *state
	checkRequest(t *topic, events int, scope Scope) error

	// subscribe finds where a reader starts, and has it join. It blocks.
	subscribe(ctx context.Context, s *subscription, options *SubscribeOptions) error
	// restart starts a reader again after a reset, and returns its position.
	restart(s *subscription) uint64
	// catchUp takes a live reader off its queue, to follow at its own pace.
	catchUp(s *subscription)
	// onHole deals with a reader when the topic moves past events that it never got.
	onHole(s *subscription)

	// read serves Hub.Read. It blocks.
	read(ctx context.Context, t *topic, options *ReadOptions) (Page, error)
	// wantsLog reports whether anybody may read the log's next events.
	wantsLog(*topic) bool
	// retention returns how much of the log memory keeps for its own sake.
	retention(*topic) (bytes int64, age time.Duration)
	// retained returns how many events a new reader can get from memory.
	retained(*topic) uint64
	// holdsPushed reports whether any of those came from a publisher.
	holdsPushed(*topic) bool
}

var policies = map[ackproto.Policy]policy{ackproto.Wait: wait{}, ackproto.Latest: latest{}, ackproto.Disconnect: disconnect{}}

// briefBlock is how long a write may take without saying anything about the reader.
const briefBlock = 50 * time.Millisecond

// A load is an amount of events.
type load struct {
	events int
	bytes  int64
}

func badRequest(message string) error { return ackproto.Errorf(ackproto.BadRequest, "%s", message) }

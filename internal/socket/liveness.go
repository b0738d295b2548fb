package socket

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/wirefmt"
)

const never = time.Duration(math.MaxInt64)

// liveness is what a socket's one timer goes by. Times are those of sinceStart.
type liveness struct {
	heardAt  atomic.Int64 // the peer last sent something, or made room for a write
	pingedAt atomic.Int64 // 0 unless a ping is unanswered
	paused   atomic.Bool  // the gateway is not reading, so silence means nothing
	admitted atomic.Bool  // it has authenticated, or subscribed without having to
	measured bool         // its round trip has been asked for; owned by the reader
}

func (c *conn) heard() { c.heardAt.Store(int64(sinceStart())) }

func (c *conn) ping() {
	c.pingedAt.CompareAndSwap(0, int64(max(sinceStart(), 1)))
	c.wire.ping()
}

func (c *conn) ponged(context.Context, []byte) {
	if pingedAt := c.pingedAt.Swap(0); pingedAt != 0 {
		c.session.SetRoundTrip(sinceStart() - time.Duration(pingedAt))
	} else {
		c.countMessage()
	}
}

func (c *conn) pinged(context.Context, []byte) (answer bool) {
	return c.countMessage() && c.wire.hasRoomForPong()
}

// deadlines are when each of the timer's duties is next due.
type deadlines struct{ auth, expiry, heartbeat, ping, dead time.Duration }

func (c *conn) deadlinesLocked() deadlines {
	limits := &c.server.Limits
	heardAt := max(c.openedAt, time.Duration(c.heardAt.Load()))
	due := deadlines{
		auth: never, expiry: never, dead: never,
		heartbeat: max(c.openedAt, time.Duration(c.sentAt.Load())) + limits.PingInterval,
		ping:      heardAt + limits.PingInterval,
	}
	if c.server.Access != nil && !c.admitted.Load() {
		due.auth = c.openedAt + limits.AuthTimeout
	}
	if c.grant != nil && !c.grant.ExpiresAt().IsZero() {
		due.expiry = sinceStart() + min(time.Until(c.grant.ExpiresAt()), time.Hour)
	}
	if pingedAt := time.Duration(c.pingedAt.Load()); pingedAt >= heardAt {
		due.ping, due.dead = never, pingedAt+limits.PingTimeout
	}
	return due
}

func (c *conn) nextDeadlineLocked() time.Duration {
	due := c.deadlinesLocked()
	return min(due.auth, due.expiry, due.heartbeat, due.ping, due.dead)
}

func (c *conn) rearmLocked() {
	if c.timer != nil && !c.stopped() {
		c.timer.Reset(c.nextDeadlineLocked() - sinceStart())
	}
}

func (c *conn) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped() {
		return
	}
	if c.paused.Load() {
		c.heard()
	}
	due := c.deadlinesLocked()
	now := sinceStart()
	switch {
	case now >= due.auth:
		c.Stop(ackproto.CauseUnauthorized, fmt.Sprintf("no auth message within %v", c.server.Limits.AuthTimeout))
	case now >= due.expiry:
		c.Stop(ackproto.CauseTokenExpired, "")
	case now >= due.dead:
		c.Stop(ackproto.CausePingTimeout, "")
	}
	if now >= due.ping {
		c.pingedAt.Store(0)
		c.ping()
	}
	if now >= due.heartbeat {
		c.sentAt.Store(int64(now))
		c.session.Reply([]byte(wirefmt.Heartbeat))
	}
	c.rearmLocked()
}

// A rateWindow counts a socket's messages, a second at a time.
type rateWindow struct {
	endsAt time.Duration
	count  int
}

// countMessage reports whether the socket is still within its message rate,
// and stops it otherwise.
func (c *conn) countMessage() bool {
	if now := sinceStart(); now >= c.rate.endsAt {
		c.rate = rateWindow{endsAt: now + time.Second}
	}
	c.rate.count++
	limit := c.server.Limits.MessageRate
	if c.rate.count > limit {
		c.Stop(ackproto.CauseOverLimit, fmt.Sprintf("more than %d messages a second (limits.message_rate)", limit))
	}
	return c.rate.count <= limit
}

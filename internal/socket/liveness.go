package socket

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/session"
)

// liveness is what a socket's Tick goes by. Times are those of session.Now.
type liveness struct {
	heardAt  atomic.Int64 // the peer last sent something, or made room for a write
	pingedAt atomic.Int64 // 0 unless a plain ping is unanswered
	probes   atomic.Int32 // that are unanswered
	paused   atomic.Bool  // the gateway is not reading, so silence means nothing
}

// Heard implements link.Owner.
func (c *conn) Heard() { c.heardAt.Store(int64(session.Now())) }

// Pause implements session.Duplex.
func (c *conn) Pause(paused bool) {
	c.Heard()
	c.paused.Store(paused)
}

// MeasureRoundTrip implements session.Duplex.
func (c *conn) MeasureRoundTrip() {
	c.pingedAt.CompareAndSwap(0, int64(max(session.Now(), 1)))
	c.link.Interject([]byte{final | opPing, 0})
}

// Tick implements session.Transport.
func (c *conn) Tick(now time.Duration) (next time.Duration) {
	limits := &c.server.sessions.Limits
	if c.paused.Load() {
		c.Heard()
	}
	heardAt, pingedAt := time.Duration(c.heardAt.Load()), time.Duration(c.pingedAt.Load())
	switch {
	case pingedAt >= heardAt:
		if next = pingedAt + limits.PingTimeout; now >= next {
			c.Stop(ackproto.CausePingTimeout, "")
			return session.Never
		}
	case now >= heardAt+limits.PingInterval:
		c.pingedAt.Store(0)
		c.MeasureRoundTrip()
		next = now + limits.PingTimeout
	default:
		next = heardAt + limits.PingInterval
	}
	return min(next, c.session.Heartbeat(now, &c.sentAt))
}

// A probe is a ping with a kind and a number. Every WebSocket client echoes it
// unasked, which shows how far in the stream that client has come.
const (
	probeSize   = 1 + 8
	probeErrors = 'e' // with the count of the errors that follow it
	probePart   = 'p' // with the time when the part before it was sent
)

func (c *conn) appendProbe(dst []byte, kind byte, number uint64) []byte {
	c.probes.Add(1)
	return binary.BigEndian.AppendUint64(append(dst, final|opPing, probeSize, kind), number)
}

// ProbeErrors implements session.Duplex.
func (c *conn) ProbeErrors(count uint64) { c.errorProbe.Store(count) }

func (c *conn) ponged(payload []byte) {
	if len(payload) == probeSize && c.probes.Load() > 0 {
		c.probes.Add(-1)
		c.probeAnswered(payload[0], binary.BigEndian.Uint64(payload[1:]))
	} else if pingedAt := c.pingedAt.Swap(0); pingedAt != 0 {
		c.session.Hub.SetRoundTrip(session.Now() - time.Duration(pingedAt))
	} else {
		c.session.CountMessage()
	}
}

func (c *conn) probeAnswered(kind byte, number uint64) {
	switch kind {
	case probeErrors:
		c.session.SawErrors(number)
	case probePart:
		// An ack request that went in the same write was made a moment earlier.
		const moment = time.Second
		c.session.Hub.Progressed(session.Now() - time.Duration(number) + moment)
		c.link.Excuse()
	}
}

func (c *conn) pinged(payload []byte) {
	if c.session.CountMessage() {
		c.link.Interject(append(appendHeader(nil, final|opPong, len(payload)), payload...))
	}
}

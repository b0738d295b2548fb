package presence

import (
	"bytes"
	"context"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

const (
	// grace is how long a count that has fallen is still shown.
	grace = 3 * time.Second
	// Each write goes to every member who reads the topic, so a room pauses
	// between writes in proportion to its size, up to longestPause.
	pausePerMember = 100 * time.Microsecond
	longestPause   = time.Second
	// maxBatch bounds how long one write holds the topic's lock.
	maxBatch = 1024
)

// rooms shows the census's totals in the presence topics.
type rooms struct {
	hub        *hub.Hub
	eventBytes int
	total      func(seat) count
	logger     *slog.Logger
	warn       rate.Sometimes

	byTopic   map[string]*room
	unwritten []*room // those with changes
	falls     []fall  // in the order in which they are due
}

// A room is a topic in which somebody is shown.
type room struct {
	topic     string
	source    *hub.Source // nil until the first write
	members   map[string]*member
	changes   []*member
	nextWrite time.Time
}

type member struct {
	subject string
	shown   count     // or about to be
	fallsAt time.Time // zero unless the total is below what is shown
	lastSum int       // the total when it was last counted
	changed bool      // it is among its room's changes
}

// A fall is the end of a grace period, unless the member has had another since.
type fall struct {
	seat
	at time.Time
}

func newRooms(options Options, total func(seat) count) *rooms {
	return &rooms{
		hub: options.Hub, eventBytes: hub.Limits{EventBytes: options.EventBytes}.WithDefaults().EventBytes, total: total,
		logger: options.Logger, warn: rate.Sometimes{Interval: time.Minute}, byTopic: map[string]*room{},
	}
}

func (rs *rooms) idle() bool { return len(rs.unwritten) == 0 && len(rs.falls) == 0 }

// recount shows a seat's total, or starts its grace period if it has fallen.
func (rs *rooms) recount(now time.Time, s seat) {
	total := rs.total(s)
	r, m := rs.find(s)
	if m == nil && total.Connections == 0 {
		return
	}
	if r == nil {
		r = &room{topic: s.topic, members: map[string]*member{}}
		rs.byTopic[s.topic] = r
	}
	if m == nil {
		m = &member{subject: s.subject}
		r.members[s.subject] = m
	}
	switch {
	case total.Connections >= m.shown.Connections:
		m.fallsAt = time.Time{}
		rs.show(r, m, total)
	case total.Connections < m.lastSum:
		m.fallsAt = now.Add(grace)
		rs.falls = append(rs.falls, fall{s, m.fallsAt})
	}
	m.lastSum = total.Connections
}

func (rs *rooms) find(s seat) (*room, *member) {
	if r := rs.byTopic[s.topic]; r != nil {
		return r, r.members[s.subject]
	}
	return nil, nil
}

func (rs *rooms) show(r *room, m *member, total count) {
	m.shown = total
	rs.markChanged(r, m)
}

func (rs *rooms) markChanged(r *room, m *member) {
	if m.changed {
		return
	}
	if len(r.changes) == 0 {
		rs.unwritten = append(rs.unwritten, r)
	}
	m.changed, r.changes = true, append(r.changes, m)
}

// write ends the grace periods that are over, and writes the rooms whose turn it is.
func (rs *rooms) write(now time.Time) {
	for ; len(rs.falls) > 0 && !now.Before(rs.falls[0].at); rs.falls = rs.falls[1:] {
		if r, m := rs.find(rs.falls[0].seat); m != nil && m.fallsAt.Equal(rs.falls[0].at) {
			rs.show(r, m, rs.total(rs.falls[0].seat))
		}
	}
	if len(rs.falls) == 0 {
		rs.falls = nil
	}
	rs.unwritten = slices.DeleteFunc(rs.unwritten, func(r *room) bool {
		if now.Before(r.nextWrite) {
			return false
		}
		if err := rs.writeRoom(r); err != nil {
			rs.warn.Do(func() { rs.logger.Warn("cannot show who is present; trying again", "topic", r.topic, "error", err) })
			r.nextWrite = now.Add(longestPause)
			return false
		}
		r.nextWrite = now.Add(min(time.Duration(len(r.members))*pausePerMember, longestPause))
		if len(r.members) == 0 {
			rs.close(r)
		}
		return true
	})
}

// writeRoom leaves among the changes those that it could not write.
func (rs *rooms) writeRoom(r *room) error {
	for len(r.changes) > 0 {
		batch := r.changes[:min(len(r.changes), maxBatch)]
		if err := rs.publish(r, batch); err != nil {
			return err
		}
		for _, m := range batch {
			if m.changed = false; m.shown.Connections == 0 {
				delete(r.members, m.subject)
			}
		}
		r.changes = r.changes[len(batch):]
	}
	r.changes = nil
	return nil
}

// publish writes those of the members that the topic has otherwise.
func (rs *rooms) publish(r *room, batch []*member) (err error) {
	if r.source == nil {
		r.source, err = rs.hub.Source(r.topic+ackproto.PresenceSuffix, "presence")
		if err != nil && ackproto.AsError(err).Code == ackproto.UnknownTopic {
			return nil // this node's rule has no presence, so nobody can read it
		} else if err != nil {
			return err
		}
	}
	events := make([]ackproto.Event, 0, len(batch))
	for _, m := range batch {
		held, _ := r.source.Lookup(m.subject)
		if data := rs.data(m); !bytes.Equal(data, held.Data) {
			events = append(events, ackproto.Event{Key: m.subject, Data: data, Delete: data == nil})
		}
	}
	return r.source.Publish(context.Background(), events, math.MaxUint64)
}

// reopen has every room written again, to a topic that a reload may have replaced.
func (rs *rooms) reopen() {
	for _, r := range rs.byTopic {
		r.release()
		for _, m := range r.members {
			rs.markChanged(r, m)
		}
	}
}

// data returns nil for a member who has left. It leaves out an info that is too
// large, which would spoil the whole batch.
func (rs *rooms) data(m *member) []byte {
	if m.shown.Connections == 0 {
		return nil
	}
	const envelope = len(`{"connections":1234567890,"info":}`)
	info := m.shown.Info
	data := append(make([]byte, 0, envelope+len(info)), `{"connections":`...)
	data = strconv.AppendInt(data, int64(m.shown.Connections), 10)
	if len(info) > 0 && envelope+len(info) > rs.eventBytes {
		rs.warn.Do(func() {
			rs.logger.Warn("presence leaves out an info that is over limits.event_bytes", "subject", m.subject)
		})
	} else if len(info) > 0 {
		data = append(append(data, `,"info":`...), info...)
	}
	return append(data, '}')
}

func (r *room) release() {
	if r.source != nil {
		r.source.Close()
		r.source = nil
	}
}

func (rs *rooms) close(r *room) {
	r.release()
	if delete(rs.byTopic, r.topic); len(rs.byTopic) == 0 {
		rs.byTopic = map[string]*room{} // a map never shrinks
	}
}

package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/internal/event"
	"github.com/spillway-gateway/spillway/loadtest/internal/ws"
)

// errJoined ends the reading that join does.
var errJoined = errors.New("every subscription is confirmed")

// A wrongError is something that the server sent and should not have, as opposed
// to the end of a socket.
type wrongError struct{ error }

// A reader is one client, across the sockets that it opens. It checks and times
// all it receives, and allocates nothing to do so. Its methods are for one
// goroutine at a time, except missing.
type reader struct {
	*session
	token      string
	firstTopic int        // it reads len(positions) topics from here on, wrapping round
	positions  []position // guarded by tally.mu
	tally      *tally
	healthy    bool          // publishers and the end of the run wait for it
	timedFrom  time.Duration // deliveries before this are checked but not tallied
	// eager makes it take events as their bytes are read, so a reader that
	// needs seconds for one message is not charged for the server's framing.
	eager bool

	conn        *ws.Conn
	release     func() bool // stops the session's end from resetting conn
	epoch       string
	unconfirmed int
	joining     bool
	runs        []event.Run // found in the current read
	scanned     int         // bytes already taken from the message that is arriving
}

// connect opens a socket, and returns once every subscription is live. A reader
// that has been connected before resumes, or under latest starts over.
func (r *reader) connect(ctx context.Context) error {
	if err := r.dial(ctx); err != nil {
		return err
	}
	var out ws.Frames
	r.server.Protocol.Greet(&out, r.token)
	r.forget()
	for i := range r.positions {
		var since *ackproto.Position
		if p := r.positions[i]; p.keys == 0 && r.epoch != "" {
			since = &ackproto.Position{Epoch: r.epoch, Seq: uint64(p.next)}
		}
		r.server.Protocol.Subscribe(&out, i, r.topics[(r.firstTopic+i)%len(r.topics)].name, since)
	}
	if err := r.conn.Send(&out); err != nil || len(r.positions) == 0 {
		return err
	}
	r.unconfirmed, r.joining, r.scanned = len(r.positions), true, 0
	if err := r.listenUntil(time.Now().Add(joinTimeout)); !errors.Is(err, errJoined) {
		return fmt.Errorf("subscribing: %w", err)
	}
	r.joined.Add(1)
	return nil
}

func (r *reader) dial(ctx context.Context) error {
	dialing, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	conn, err := ws.Dial(dialing, r.server.At(r.server.Protocol.Path()), r.server.TLS)
	if err != nil {
		return err
	}
	r.opened.Add(1)
	r.conn, r.release = conn, context.AfterFunc(ctx, conn.Reset)
	return nil
}

// hangUp resets the socket.
func (r *reader) hangUp() {
	r.release()
	r.conn.Reset()
}

// listenUntil reads as fast as it can, until the socket ends or a deadline that
// is not zero has passed.
func (r *reader) listenUntil(deadline time.Time) error {
	r.conn.SetReadDeadline(deadline)
	return r.conn.Serve(r)
}

// trickle reads at most rate bytes a second, until the socket or ctx ends.
func (r *reader) trickle(ctx context.Context, rate int) error {
	const sips = 20 // a second
	r.eager = true
	r.conn.SetReadDeadline(time.Time{})
	sip := max(rate/sips, 1)
	pace := time.NewTicker(time.Second * time.Duration(sip) / time.Duration(rate))
	defer pace.Stop()
	for {
		if err := r.conn.ReadOnce(r, sip); err != nil {
			return err
		}
		select {
		case <-pace.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Message implements ws.Receiver.
func (r *reader) Message(payload []byte) error {
	meaning, err := r.server.Protocol.Inspect(payload, &r.conn.Replies)
	if err == nil && meaning.Events {
		err = r.scan(payload)
	}
	r.scanned = 0
	r.unconfirmed -= meaning.Confirmed
	if start := meaning.Start; start != nil {
		if r.epoch = start.Epoch; start.Policy != r.policy {
			err = fmt.Errorf("the gateway has %s under %s, and the workload needs %s: change --prefix or --policy", start.Topic, start.Policy, r.policy)
		}
	}
	if err == nil && meaning.Reset {
		err = r.settle()
		r.forget()
	}
	if err != nil {
		return wrongError{err}
	}
	return nil
}

// EndOfRead implements ws.Receiver.
func (r *reader) EndOfRead(partial []byte) error {
	var err error
	if r.eager && len(partial) > r.scanned {
		err = r.scan(partial)
	}
	if err = errors.Join(err, r.settle()); err != nil {
		return wrongError{err}
	}
	if r.joining && r.unconfirmed <= 0 {
		r.joining = false
		return errJoined
	}
	return nil
}

func (r *reader) scan(payload []byte) error {
	runs, done, err := r.format.Scan(r.runs, payload[r.scanned:])
	r.runs, r.scanned = runs, r.scanned+done
	return err
}

// settle checks and tallies the runs that have been found.
func (r *reader) settle() error {
	runs := r.runs
	if len(runs) == 0 {
		return nil
	}
	r.runs = runs[:0]
	moved, err := r.advance(runs, r.now())
	if r.healthy {
		r.credit.repay(moved)
	}
	return err
}

func (r *reader) advance(runs []event.Run, now time.Duration) (moved int64, err error) {
	r.tally.mu.Lock()
	defer r.tally.mu.Unlock()
	for _, run := range runs {
		index := run.Topic - r.firstTopic
		if index < 0 {
			index += len(r.topics)
		}
		if index >= len(r.positions) {
			return moved, fmt.Errorf("received an event of topic %d without subscribing to it", run.Topic)
		}
		step, err := r.positions[index].advance(run)
		if err != nil {
			return moved, err
		}
		moved += int64(step)
		if now >= r.timedFrom {
			r.tally.recordLocked(run.Count, run.Sent, now)
		}
	}
	return moved, nil
}

func (r *reader) forget() {
	r.tally.mu.Lock()
	defer r.tally.mu.Unlock()
	for i := range r.positions {
		r.positions[i].forget()
	}
}

// missing counts what the reader lacks. Publishers must have stopped.
func (r *reader) missing() (count int64) {
	r.tally.mu.Lock()
	defer r.tally.mu.Unlock()
	for i := range r.positions {
		count += int64(r.positions[i].missing(r.topics[(r.firstTopic+i)%len(r.topics)].published))
	}
	return count
}

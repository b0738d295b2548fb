package jetstream

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	maxBatchMessages = 4000
	// scanBytes is how much a scan fetches at a time, unless it needs less.
	scanBytes = 1 << 20
)

// errStop ends a walk early, and is not returned by it.
var errStop = errors.New("stop")

// each visits all the messages that match, from seq on.
func (s stream) each(ctx context.Context, filter string, seq uint64, visit func(message) error) error {
	for {
		m, err := s.next(ctx, filter, seq)
		if err != nil || m.seq == 0 {
			return err
		}
		for fetched := []message{m}; len(fetched) > 0; fetched = s.batch(ctx, filter, m.seq+1) {
			for _, m = range fetched {
				if err := visit(m); err != nil {
					return err
				}
			}
		}
		seq = m.seq + 1
	}
}

// all is each from the start, and makes sure that NATS has passed over no
// message that it cannot read. It may visit some twice.
func (s stream) all(ctx context.Context, filter string, visit func(message) error) error {
	_, err := confirmed(ctx, func(ctx context.Context) (visited uint64, err error) {
		var last uint64
		counting := func(m message) error {
			visited, last = visited+1, m.seq
			return visit(m)
		}
		if err := s.each(ctx, filter, 1, counting); err != nil {
			return 0, err
		}
		count, err := s.count(ctx, filter)
		if err == nil && visited < count { // some may be new
			err = s.each(ctx, filter, last+1, counting)
		}
		if err == nil && visited < count {
			err = damagef("%d of the messages on %s cannot be read", count-visited, filter)
		}
		return visited, err
	})
	if found, damaged := errors.AsType[*damage](err); damaged { // visit must not outlive this call
		found.recheck = func(ctx context.Context) error { return s.all(ctx, filter, func(message) error { return nil }) }
	}
	return err
}

// batch returns some of the messages that match from seq on, without a hole.
// Any fault just makes it shorter.
func (s stream) batch(ctx context.Context, filter string, seq uint64) (messages []message) {
	var previous uint64
	s.fetch(ctx, getRequest{Seq: seq, NextFor: filter, MaxBytes: scanBytes}, func(reply *nats.Msg) bool {
		m, err := copyOf(reply)
		if err != nil || reply.Header.Get(jetstream.LastSequenceHeader) != strconv.FormatUint(previous, 10) {
			return false
		}
		messages, previous = append(messages, m), m.seq
		return true
	})
	return messages
}

// fetch asks any replica for a batch, and passes on its replies while take agrees.
func (s stream) fetch(ctx context.Context, what getRequest, take func(*nats.Msg) bool) {
	if s.reads.Acquire(ctx, 1) != nil {
		return
	}
	defer s.reads.Release(1)
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	what.Batch = maxBatchMessages
	request := s.apiMessage("DIRECT.GET", what)
	request.Reply = s.conn.NewInbox()
	replies, err := s.conn.SubscribeSync(request.Reply)
	if err != nil {
		return
	}
	defer func() { _ = replies.Unsubscribe() }() // it fails only when the connection is closed
	for err = s.conn.PublishMsg(request); err == nil; {
		var reply *nats.Msg
		if reply, err = replies.NextMsgWithContext(ctx); err == nil && (reply.Header.Get(statusHeader) != "" || !take(reply)) {
			return
		}
	}
}

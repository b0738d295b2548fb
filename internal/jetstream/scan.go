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
	if s.batches.Acquire(ctx, 1) != nil {
		return
	}
	defer s.batches.Release(1)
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

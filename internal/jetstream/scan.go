package jetstream

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

const maxBatchMessages = 4000

// batch returns some of a subject's messages from seq on, without a hole. Any
// fault just makes it shorter.
func (s stream) batch(ctx context.Context, subject string, seq uint64, maxBytes int) (messages []message) {
	if s.batches.Acquire(ctx, 1) != nil {
		return nil
	}
	defer s.batches.Release(1)
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	request := s.apiMessage("DIRECT.GET", getRequest{Seq: seq, NextFor: subject, Batch: maxBatchMessages, MaxBytes: maxBytes})
	request.Reply = s.conn.NewInbox()
	replies, err := s.conn.SubscribeSync(request.Reply)
	if err != nil {
		return nil
	}
	defer func() { _ = replies.Unsubscribe() }() // it fails only when the connection is closed
	if s.conn.PublishMsg(request) != nil {
		return nil
	}
	for previous := uint64(0); ; {
		reply, err := replies.NextMsgWithContext(ctx)
		if err != nil || reply.Header.Get(statusHeader) != "" || reply.Header.Get(jetstream.LastSequenceHeader) != strconv.FormatUint(previous, 10) {
			return messages
		}
		m, err := copyOf(reply)
		if err != nil {
			return messages
		}
		messages, previous = append(messages, m), m.seq
	}
}

// errStop ends a scan early, and is not returned by it.
var errStop = errors.New("stop")

// scanBytes is how much a scan fetches at a time, unless it needs less.
const scanBytes = 1 << 20

// scan visits the messages that match, from seq on, until there are no more. Each
// subject must end before the next begins.
func (s stream) scan(ctx context.Context, filter string, seq uint64, batchBytes int, visit func(message) error) error {
	return s.scanBy(ctx, filter, seq, batchBytes, func(m message) string { return m.subject }, visit)
}

// each visits all the messages that match, however their subjects interleave.
func (s stream) each(ctx context.Context, filter string, visit func(message) error) error {
	return s.scanBy(ctx, filter, 1, scanBytes, func(message) string { return filter }, visit)
}

func (s stream) scanBy(ctx context.Context, filter string, seq uint64, batchBytes int, batchAfter func(message) string, visit func(message) error) error {
	var fetched []message
	var subject string
	for {
		if len(fetched) == 0 && subject != "" {
			fetched = s.batch(ctx, subject, seq, batchBytes)
		}
		if len(fetched) == 0 {
			m, err := s.next(ctx, filter, seq)
			if err != nil || m.seq == 0 {
				return err
			}
			fetched = append(fetched, m)
		}
		m := fetched[0]
		fetched, subject, seq = fetched[1:], batchAfter(m), m.seq+1
		if err := visit(m); errors.Is(err, errStop) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

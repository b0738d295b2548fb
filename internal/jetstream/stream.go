package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

// A stream makes requests of one JetStream stream. The client library's own
// reads choose between the leader and any replica unasked, and here each caller
// has to know which it gets.
type stream struct {
	name string
	*client
}

// A client is a connection, and its bounds on requests under way. NATS drops
// requests when too many wait.
type client struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	patience time.Duration // for the answer to one request
	requests *semaphore.Weighted
	batches  *semaphore.Weighted
}

// A message is a stored message. The zero value stands for none.
type message struct {
	seq     uint64
	subject string
	data    []byte
	stored  time.Time // set by the leader's answers only
}

type getRequest struct {
	Seq       uint64 `json:"seq,omitempty"`
	LastFor   string `json:"last_by_subj,omitempty"`
	NextFor   string `json:"next_by_subj,omitempty"`
	Batch     int    `json:"batch,omitempty"`
	MaxBytes  int    `json:"max_bytes,omitempty"`
	NoHeaders bool   `json:"no_hdr,omitempty"`
}

func (c *client) request(ctx context.Context, m *nats.Msg) (*nats.Msg, error) {
	if err := c.requests.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.requests.Release(1)
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	return c.conn.RequestMsgWithContext(ctx, m)
}

// exchange sends a message whose answer is JSON.
func (c *client) exchange(ctx context.Context, m *nats.Msg, answer any) error {
	reply, err := c.request(ctx, m)
	if err != nil {
		return err
	}
	envelope := struct {
		Error   *jetstream.APIError `json:"error"`
		Message any                 `json:"message"`
		Seq     any                 `json:"seq"`
	}{Message: answer, Seq: answer}
	if err := json.Unmarshal(reply.Data, &envelope); err != nil {
		return err
	}
	if envelope.Error != nil {
		return envelope.Error
	}
	return nil
}

func (s stream) apiMessage(verb string, request any) *nats.Msg {
	data, _ := json.Marshal(request) // requests hold only numbers and strings
	return &nats.Msg{Subject: "$JS.API." + verb + "." + s.name, Data: data}
}

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

func (s stream) askLeader(ctx context.Context, request getRequest) (message, error) {
	var m struct {
		Seq     uint64    `json:"seq"`
		Subject string    `json:"subject"`
		Data    []byte    `json:"data"`
		Time    time.Time `json:"time"`
	}
	err := s.exchange(ctx, s.apiMessage("STREAM.MSG.GET", request), &m)
	if hasCode(err, jetstream.JSErrCodeMessageNotFound) {
		err = nil
	}
	return message{m.Seq, m.Subject, m.Data, m.Time}, err
}

// last asks the leader for the newest message that matches.
func (s stream) last(ctx context.Context, filter string) (message, error) {
	return s.askLeader(ctx, getRequest{LastFor: filter})
}

// next returns the first message from seq on that matches.
func (s stream) next(ctx context.Context, filter string, seq uint64) (message, error) {
	return s.get(ctx, getRequest{Seq: seq, NextFor: filter})
}

// get asks any replica. One that is behind can only be wrong in having no
// message, so the leader confirms that.
func (s stream) get(ctx context.Context, request getRequest) (message, error) {
	reply, err := s.request(ctx, s.apiMessage("DIRECT.GET", request))
	if err == nil && reply.Header.Get(statusHeader) == "" {
		return copyOf(reply)
	}
	return s.askLeader(ctx, request)
}

const statusHeader = "Status"

// copyOf reads a message that NATS has fetched or republished.
func copyOf(m *nats.Msg) (message, error) {
	seq, err := strconv.ParseUint(m.Header.Get(jetstream.SequenceHeader), 10, 64)
	if err != nil {
		return message{}, fmt.Errorf("a message from NATS has no sequence: %w", err)
	}
	return message{seq: seq, subject: m.Header.Get(jetstream.SubjectHeader), data: m.Data}, nil
}

// errMoved means that a message was not stored because another came first.
var errMoved = errors.New("another node wrote first")

const (
	codeWrongLastSequence = 10071
	codeWriteUnderWay     = 10164
)

// putAfter stores a message if the last one that matches filter is still at
// seq. After any error but errMoved the outcome is unknown.
func (s stream) putAfter(ctx context.Context, subject string, data []byte, filter string, seq uint64) (stored uint64, err error) {
	header := nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(seq, 10)}}
	if filter != subject {
		header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, filter)
	}
	err = s.exchange(ctx, &nats.Msg{Subject: subject, Header: header, Data: data}, &stored)
	if hasCode(err, codeWrongLastSequence, codeWriteUnderWay) {
		return 0, errMoved
	}
	return stored, err
}

// putFor stores a message that NATS removes after a while.
func (s stream) putFor(ctx context.Context, subject string, data []byte, lifetime time.Duration) error {
	header := nats.Header{jetstream.MsgTTLHeader: {max(lifetime, time.Second).String()}}
	return s.exchange(ctx, &nats.Msg{Subject: subject, Header: header, Data: data}, nil)
}

// everything lies after every seq.
const everything = 1 << 62

// purge removes the messages that match and lie before seq.
func (s stream) purge(ctx context.Context, filter string, seq uint64) error {
	if seq <= 1 { // to NATS, 0 means all
		return nil
	}
	return s.exchange(ctx, s.apiMessage("STREAM.PURGE", jetstream.StreamPurgeRequest{Subject: filter, Sequence: seq}), nil)
}

func (s stream) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	handle, err := s.js.Stream(ctx, s.name)
	if err != nil {
		return nil, err
	}
	info := handle.CachedInfo()
	if info.Cluster != nil && info.Cluster.Leader == "" {
		return nil, fmt.Errorf("the stream %s has no leader", s.name)
	}
	return info, nil
}

// subjects returns the subjects that match and hold a message.
func (s stream) subjects(ctx context.Context, filter string) (map[string]uint64, error) {
	handle, err := s.js.Stream(ctx, s.name)
	if err != nil {
		return nil, err
	}
	info, err := handle.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// pause waits for d, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

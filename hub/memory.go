package hub

import (
	"cmp"
	"context"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/eventlog"
)

// inMemory is the sequencer of a topic that has only its own log.
type inMemory struct {
	topic    *topic
	receipts *receipts // nil without any
}

func (*inMemory) keepsLog() bool             { return false }
func (*inMemory) open() *opening             { return nil }
func (*inMemory) close()                     {}
func (*inMemory) onHeld(*request)            {}
func (*inMemory) sync(context.Context) error { return nil }

func (m *inMemory) inUse() bool {
	return m.receipts != nil || m.topic.state != nil && m.topic.state.keys.Current() > 0
}

// commit numbers events and adds them to the topic.
func (m *inMemory) commit(events []ackproto.Event, source string, id Idempotency, at moment) ackproto.Receipt {
	t := m.topic
	if len(events) == 0 {
		return ackproto.Receipt{}
	}
	receipt := ackproto.Receipt{Epoch: t.epoch, First: t.head() + 1, Last: t.head() + uint64(len(events))}
	m.remember(id, receipt, at.now)
	t.add(events, source, at)
	return receipt
}

func (m *inMemory) append(entries []Entry) (outcomes []Outcome) {
	for _, entry := range entries {
		if entry.Revise != nil {
			var err error
			if entry.Events, err = entry.Revise(); err != nil {
				return append(outcomes, Outcome{Err: err})
			}
		}
		outcomes = append(outcomes, Outcome{Receipt: m.commitInSlices(entry)})
	}
	return outcomes
}

func (m *inMemory) commitInSlices(entry Entry) (receipt ackproto.Receipt) {
	left := len(entry.Events)
	m.topic.inSlices(entry.Events, func(slice []ackproto.Event) {
		at := m.topic.hub.moment()
		part := m.commit(slice, entry.Source, Idempotency{}, at)
		receipt = ackproto.Receipt{Epoch: part.Epoch, First: cmp.Or(receipt.First, part.First), Last: part.Last}
		if left -= len(slice); left == 0 {
			m.remember(entry.Idempotency, receipt, at.now)
		}
	})
	return receipt
}

func (m *inMemory) delete(context.Context) error {
	t := m.topic
	t.applying.Lock()
	defer t.applying.Unlock()
	t.lock()
	defer t.unlock()
	m.receipts = nil
	t.restart(ackproto.Position{Epoch: newEpoch()}, nil)
	return nil
}

func (m *inMemory) remember(id Idempotency, receipt ackproto.Receipt, now time.Duration) {
	if id == (Idempotency{}) {
		return
	}
	if m.receipts == nil {
		m.receipts = new(receipts)
	}
	m.receipts.add(id, receipt, now)
}

func (m *inMemory) recall(id Idempotency) (outcome Outcome, found bool) {
	if m.expire(m.topic.hub.now()) == never {
		return Outcome{}, false
	}
	return m.receipts.find(id)
}

func (m *inMemory) expire(now time.Duration) (next time.Duration) {
	if m.receipts != nil {
		window := m.topic.rule.IdempotencyWindow
		if oldest, left := m.receipts.forgetUntil(now - window); left {
			return max(oldest+min(window, topicLifetime), now+time.Second)
		}
		m.receipts = nil
	}
	return never
}

func (m *inMemory) size() int64 {
	if m.receipts == nil {
		return 0
	}
	return m.receipts.size()
}

func (*inMemory) oldest(_ context.Context, _, inMemory uint64) (uint64, error) { return inMemory, nil }

func (*inMemory) read(_ context.Context, _, through, _ uint64) (*eventlog.Log, error) {
	return new(eventlog.After(through)), nil
}

func (m *inMemory) pageFor(*subscription, *replay) *eventlog.Log { return &m.topic.history.log }

func (*inMemory) claim(context.Context, string, string, func()) (Consumer, error) {
	return nil, errConsumerTopic
}

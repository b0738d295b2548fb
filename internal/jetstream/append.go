package jetstream

import (
	"context"
	"errors"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

const (
	// recordBytes is where the merging of requests into a record stops.
	recordBytes = 768 << 10
	// tornAfter is how long another node may pause within a record before this
	// one writes over it, which voids the record.
	tornAfter = 2 * time.Second
	// turnTime is how long a node holds back for another that has asked to write.
	turnTime = 100 * time.Millisecond
	// echoTime is how long the loser of a race waits for the winner's record to
	// arrive unasked.
	echoTime = 20 * time.Millisecond
)

func (l *topicLog) Append(ctx context.Context, entries []hub.Entry) []hub.Outcome {
	outcomes := make([]hub.Outcome, len(entries))
	var err error // once a record fails, so do those behind it
	for from := 0; from < len(entries); {
		to := from + shareRecord(entries[from:])
		if err == nil {
			err = explain(l.commit(ctx, entries[from:to], outcomes[from:to]))
		}
		for i := from; i < to && err != nil; i++ {
			if outcomes[i].Err == nil && !outcomes[i].Receipt.Duplicate {
				outcomes[i] = hub.Outcome{Err: err}
			}
		}
		from = to
	}
	return outcomes
}

// shareRecord returns how many of the first entries go in one record.
func shareRecord(entries []hub.Entry) int {
	var size uint64
	for i, entry := range entries {
		if size += sizeOf(entry.Events); size > recordBytes && i > 0 {
			return i
		}
	}
	return len(entries)
}

// commit stores entries as one record. Each attempt starts from the chain's end,
// so numbers, repeated keys and revised events are right for where it lands.
func (l *topicLog) commit(ctx context.Context, entries []hub.Entry, outcomes []hub.Outcome) error {
	for lost := 0; ; lost++ {
		if err := l.store.Ready(); err != nil {
			return err
		}
		base := l.awaitTurn(ctx, lost)
		record, err := l.draft(ctx, base, entries, outcomes)
		if err != nil || record.head == base.head {
			return err
		}
		if lost == 0 {
			if err := l.store.space.take(len(record.body)); err != nil {
				return err
			}
		}
		if err := l.write(ctx, base, record); !errors.Is(err, errMoved) {
			return err
		}
		l.store.askForTurn(l.topic)
		if !l.awaitMove(ctx, base, echoTime) {
			if err := l.sync(ctx); err != nil {
				return err
			}
		}
	}
}

// awaitTurn returns the tip once this node should try to write after it. Without
// turns, the node nearest to the leader would win every race.
func (l *topicLog) awaitTurn(ctx context.Context, lost int) link {
	for {
		l.mu.Lock()
		tip, age, yield := l.tip, time.Since(l.tipAt), l.yielding && lost == 0
		if yield && !l.store.wrote(tip) {
			l.yielding, yield = false, false
		}
		l.mu.Unlock()
		var wait time.Duration
		switch {
		case yield:
			wait = turnTime - age
		case tip.has(flagMore) && l.store.shared && !l.store.wrote(tip):
			wait = tornAfter - age
		}
		if wait > 0 && l.awaitMove(ctx, tip, wait) {
			continue
		}
		if yield {
			l.mu.Lock()
			l.yielding = false
			l.mu.Unlock()
		}
		return tip
	}
}

// yield notes that another node has lost a race for the topic.
func (l *topicLog) yield() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.yielding = true
}

// draft returns the record that would follow base, and the outcomes if it does.
func (l *topicLog) draft(ctx context.Context, base link, entries []hub.Entry, outcomes []hub.Outcome) (part, error) {
	record := part{link: base.successor(l.store.nextWriter())}
	clear(outcomes)
	if err := l.receipts.recall(ctx, base, entries, outcomes); err != nil {
		return part{}, err
	}
	epoch, fresh := l.store.epochOf(base), make([]hub.Entry, 0, len(entries))
	for i, entry := range entries {
		if outcomes[i] == (hub.Outcome{}) && entry.Revise != nil {
			entry.Events, outcomes[i].Err = entry.Revise()
		}
		if outcomes[i] != (hub.Outcome{}) || len(entry.Events) == 0 {
			continue
		}
		outcomes[i].Receipt = ackproto.Receipt{Epoch: epoch, First: record.head + 1, Last: record.head + uint64(len(entry.Events))}
		record.head = outcomes[i].Receipt.Last
		record.bytes += sizeOf(entry.Events)
		if entry.Idempotency != (hub.Idempotency{}) {
			record.flags |= flagReceipts
		}
		fresh = append(fresh, entry)
	}
	record.body = appendNumbers(make([]byte, 0, record.bytes-base.bytes), record.head-base.head)
	for _, entry := range fresh {
		record.body = appendEntry(record.body, entry)
	}
	record.ts = max(base.ts, time.Now().UnixMilli())
	if l.rule.Durable {
		record.flags |= flagDurable
	}
	if l.keyed {
		record.flags |= flagState
	}
	if l.rule.Policy != ackproto.Latest {
		record.flags |= flagHistory
	}
	if limits := l.retentionOf(record.link); limits.startsSegment(base, record.link) || limits != keepAll && l.segmentIsLapped() {
		record.segment++
	}
	return record, nil
}

func (l *topicLog) segmentIsLapped() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tip.seq != 0 && l.store.laps.endedSince(l.segmentSince)
}

// write stores a record after base and hands it to the follower.
func (l *topicLog) write(ctx context.Context, base link, record part) error {
	err := l.chain.write(ctx, base, record, func(p part) {
		if !l.store.shared { // otherwise it comes back, with those of all nodes
			l.store.laps.count(p)
		}
		if l.accept(p, false) != nil {
			l.catchUp()
		}
	})
	if err != nil && !errors.Is(err, errMoved) {
		l.catchUp() // it may have been stored all the same
	}
	return err
}

func (l *topicLog) Recall(ctx context.Context, id hub.Idempotency) (outcome hub.Outcome, found bool) {
	outcomes := make([]hub.Outcome, 1)
	err := l.receipts.recall(ctx, l.current(), []hub.Entry{{Idempotency: id}}, outcomes)
	return outcomes[0], err == nil && outcomes[0] != hub.Outcome{}
}

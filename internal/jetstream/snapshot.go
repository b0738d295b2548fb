package jetstream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/hub"
)

// A snapshotMark says what a stored snapshot of keyed state covers.
type snapshotMark struct {
	seq, segment, head, bytes uint64 // of the log's last message in it
	size                      uint64 // its own
}

// maxShortSegments bounds the subjects of a quiet topic, which gains one with each lap.
const maxShortSegments = 32

// dueAt reports whether the log since the snapshot has outgrown it. Snapshots
// thus cost no more than the log, and opening a topic reads twice its state.
func (m snapshotMark) dueAt(tip link) bool {
	grown := tip.bytes - m.bytes
	return grown >= max(m.size, minSegmentBytes) || tip.segment >= m.segment+grown/minSegmentBytes+maxShortSegments
}

func encodeSnapshot(tip link, state []hub.Keyed) []byte {
	body := appendNumbers(nil, tip.seq, tip.segment)
	for i := range state {
		value := &state[i]
		body = appendEvent(appendText(appendNumbers(body, value.Seq, uint64(value.TS)), value.Source), &value.Event)
	}
	return body
}

func decodeSnapshot(record part, state map[string]hub.Keyed) (snapshotMark, error) {
	d := decoder{rest: record.body}
	mark := snapshotMark{seq: d.number(), segment: d.number(), head: record.head, bytes: record.bytes, size: uint64(len(record.body))}
	for d.more() {
		seq, ts, source := d.number(), int64(d.number()), string(d.text())
		event := d.event(seq, ts)
		state[event.Key] = hub.Keyed{Event: event, Source: source}
	}
	return mark, d.err
}

// readSnapshot returns the newest whole snapshot of an epoch, if there is one.
func (l *topicLog) readSnapshot(ctx context.Context, epoch uint64) (map[string]hub.Keyed, snapshotMark, error) {
	state := map[string]hub.Keyed{}
	last, _, err := l.snapshots.last(ctx)
	if err != nil || last.seq == 0 {
		return state, snapshotMark{}, err
	}
	from := last.first()
	if last.has(flagMore) {
		from = 1
	}
	var newest part
	err = l.snapshots.records(ctx, from, last.link, scanBytes, func(record part) error {
		newest = record
		return nil
	})
	if err != nil || newest.epoch != epoch {
		return state, snapshotMark{}, err
	}
	mark, err := decodeSnapshot(newest, state)
	return state, mark, err
}

// loadState returns the keyed state at last: a snapshot, and the log after it.
// A long log takes several attempts, each of which leaves a snapshot further on.
func (l *topicLog) loadState(ctx context.Context, last link) ([]hub.Keyed, snapshotMark, error) {
	if last.head == 0 {
		return nil, snapshotMark{}, nil
	}
	state, mark, err := l.readSnapshot(ctx, last.epoch)
	if err != nil {
		return nil, mark, err
	}
	if mark.seq > last.seq {
		return nil, mark, errMoved
	}
	head, saved := mark.head, time.Now()
	reach := func(seq uint64) error {
		if seq == head {
			return nil
		}
		clear(state)
		return l.checkStateExpired(ctx, last, mark)
	}
	err = l.chain.records(ctx, mark.seq+1, last, scanBytes, func(record part) error {
		b, err := decodeBatch(record)
		if err == nil {
			err = reach(b.head - uint64(len(b.events)))
		}
		b.foldInto(state)
		if head = b.head; err == nil && time.Since(saved) > l.store.saveFoldAfter {
			_, _ = l.storeSnapshot(ctx, b.link, slices.Collect(maps.Values(state))) // it only saves time
			saved = time.Now()
		}
		return err
	})
	if err == nil {
		err = reach(last.head)
	}
	return slices.Collect(maps.Values(state)), mark, err
}

// checkStateExpired explains why events after a snapshot are missing. That is in
// order only if retention removed them while the topic kept no keyed state, or
// if the ttl had ended all of them.
func (l *topicLog) checkStateExpired(ctx context.Context, last link, seen snapshotMark) error {
	_, mark, err := l.readSnapshot(ctx, last.epoch)
	if err == nil && (mark != seen || !last.has(flagHistory) && !forgettable(l.rule, last)) {
		return errHole
	}
	return err
}

func (b batch) foldInto(state map[string]hub.Keyed) {
	for _, entry := range b.entries {
		for _, event := range entry.Events {
			if event.Delete {
				delete(state, event.Key)
			} else {
				event.Data = slices.Clone(event.Data) // or one key would keep its whole record in memory
				state[event.Key] = hub.Keyed{Event: event, Source: entry.Source}
			}
		}
	}
}

var errMidRecord = errors.New("the topic is in the middle of a record")

// writeSnapshot stores the keyed state at the tip. If the present rule keeps
// none, it is worked out from the log.
func (l *topicLog) writeSnapshot(ctx context.Context) (_ snapshotMark, err error) {
	var state []hub.Keyed
	l.mu.Lock()
	tip, closed := l.tip, l.closed
	if l.keyed && !closed {
		state = l.follower.State()
	}
	l.mu.Unlock()
	if closed || tip.has(flagMore) {
		return snapshotMark{}, errMidRecord
	}
	if !l.keyed {
		if state, _, err = l.loadState(ctx, tip); err != nil {
			return snapshotMark{}, err
		}
	}
	return l.storeSnapshot(ctx, tip, state)
}

// storeSnapshot stores the state at tip, and removes older snapshots.
func (l *topicLog) storeSnapshot(ctx context.Context, tip link, state []hub.Keyed) (snapshotMark, error) {
	base, _, err := l.snapshots.last(ctx)
	if err != nil {
		return snapshotMark{}, err
	}
	if base.epoch == tip.epoch && base.head > tip.head {
		return snapshotMark{}, errMoved // a newer one may be all that covers part of the log
	}
	record := part{
		link{epoch: tip.epoch, writer: l.store.nextWriter(), segment: base.segment + 1, head: tip.head, bytes: tip.bytes},
		encodeSnapshot(tip, state),
	}
	if err := l.store.space.takeReserve(len(record.body)); err != nil {
		return snapshotMark{}, err
	}
	var stored link
	if err := l.snapshots.write(ctx, base.link, record, func(p part) { stored = p.link }); err != nil {
		return snapshotMark{}, err
	}
	mark := snapshotMark{tip.seq, tip.segment, tip.head, tip.bytes, uint64(len(record.body))}
	return mark, l.snapshots.purge(ctx, stored.segment, stored.first())
}

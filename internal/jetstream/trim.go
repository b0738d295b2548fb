package jetstream

import (
	"context"
	"errors"
	"math"
	"time"
)

// trim removes the segments that held nothing retained when basis was the tip.
// It has not finished if a reader or a missing snapshot held some back.
func (l *topicLog) trim(ctx context.Context, basis link, at time.Time) (finished bool, err error) {
	oldest, err := l.chain.next(ctx, 1)
	if err != nil || oldest.epoch != basis.epoch || oldest.seq > basis.seq {
		return true, err
	}
	limits := l.retentionOf(basis)
	if limits.at(basis, at, math.MaxUint64)(oldest.link) {
		return true, nil
	}
	needed, err := l.needed(ctx)
	if err != nil {
		return false, err
	}
	keep, retained := basis, limits.at(basis, at, needed)
	if retained(basis) {
		keep, err = l.chain.seek(ctx, basis, retained)
	} else if limits != keepNone && (oldest.head != basis.head || len(oldest.body) > 0) {
		keep, err = l.seal(ctx, basis)
	}
	if err != nil || keep.segment == oldest.segment {
		return needed > keep.head, err
	}
	below, err := l.secure(ctx, keep, limits)
	if err == nil {
		err = l.chain.purgeFrom(ctx, oldest.segment, below, keep.seq)
	}
	return needed > keep.head, err
}

// seal writes an empty record in a new segment, to carry the counter when all
// events have expired. If there are newer events by now, it returns basis.
func (l *topicLog) seal(ctx context.Context, basis link) (link, error) {
	record := part{link: basis.successor(l.store.nextWriter())}
	record.segment++
	if err := l.write(ctx, basis, record); err != nil && !errors.Is(err, errMoved) {
		return link{}, err
	}
	if tip := l.current(); tip.writer == record.writer {
		return tip, nil
	}
	return basis, nil
}

// secure stores what else the log before keep holds, namely idempotency keys
// and keyed state. It returns the first segment that is still needed.
func (l *topicLog) secure(ctx context.Context, keep link, limits retention) (uint64, error) {
	if err := l.receipts.cover(ctx, l.current(), keep); err != nil || !l.keyed && !l.current().has(flagState) {
		return keep.segment, err
	}
	covered := func() uint64 {
		l.mu.Lock()
		defer l.mu.Unlock()
		return min(keep.segment, l.chores.snapshot.segment)
	}
	if limits != keepNone && covered() < keep.segment {
		if err := l.snapshot(ctx); err != nil {
			return 0, err
		}
	}
	return covered(), nil
}

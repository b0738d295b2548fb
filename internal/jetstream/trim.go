package jetstream

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

// trim removes the segments that held nothing retained when basis was the tip.
// It has not finished if a reader or a missing snapshot held some back.
func (l *topicLog) trim(ctx context.Context, basis codec.Link, at time.Time) (finished bool, err error) {
	oldest, err := l.chain.next(ctx, 1)
	if err != nil || oldest.Seq > basis.Seq {
		return true, err
	}
	if oldest.Epoch != basis.Epoch { // left by a delete that did not finish
		first, err := l.chain.seek(ctx, basis, func(codec.Link) bool { return true })
		if err != nil {
			return false, err
		}
		return false, l.chain.purge(ctx, first.Seq)
	}
	limits := l.retentionOf(basis)
	if limits.at(basis, at, math.MaxUint64)(oldest.Link) {
		return true, nil
	}
	needed, err := l.needed(ctx)
	if err != nil {
		return false, err
	}
	keep, retained := basis, limits.at(basis, at, needed)
	if retained(basis) {
		keep, err = l.chain.seek(ctx, basis, retained)
	} else if limits != keepNone && (oldest.Head != basis.Head || len(oldest.Body) > 0) {
		keep, err = l.seal(ctx, basis)
	}
	if err != nil || keep.Segment <= oldest.Segment {
		return needed > keep.Head, err
	}
	below, err := l.secure(ctx, keep, limits)
	if err == nil {
		err = l.chain.purgeBelow(ctx, below, keep.Seq)
	}
	return needed > keep.Head, err
}

// seal writes an empty record in a new segment, to carry the counter when all
// events have expired. If there are newer events by now, it returns basis.
func (l *topicLog) seal(ctx context.Context, basis codec.Link) (codec.Link, error) {
	record := codec.Part{Link: basis.Successor(l.store.nextWriter())}
	record.Segment++
	if err := l.write(ctx, basis, record); err != nil && !errors.Is(err, errMoved) {
		return codec.Link{}, err
	}
	if tip := l.current(); tip.Writer == record.Writer {
		return tip, nil
	}
	return basis, nil
}

// secure stores what else the log before keep holds, namely idempotency keys
// and keyed state. It returns the first segment that is still needed.
func (l *topicLog) secure(ctx context.Context, keep codec.Link, limits retention) (uint64, error) {
	if err := l.receipts.cover(ctx, l.current(), keep); err != nil || !l.keepsState && !l.current().Has(codec.FlagState) {
		return keep.Segment, err
	}
	covered := func() uint64 {
		l.mu.Lock()
		defer l.mu.Unlock()
		return min(keep.Segment, l.chores.snapshot.segment)
	}
	if limits != keepNone && covered() < keep.Segment {
		if err := l.snapshot(ctx); err != nil {
			return 0, err
		}
	}
	return covered(), nil
}

package jetstream

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// An idempotency key is stored in the same record as its events, so neither
// exists without the other. Now and then the newest keys are copied into a file:
// a message of its own, which outlives the log's retention and is quick to load.
// These bounds limit what a node must read from the log before its first answer.
const (
	fileAfterKeys    = 8192
	fileAfterRecords = 1024
	fileAfterBytes   = 32 << 20
	maxReceiptSize   = 2*16 + 3*10
)

type receipt struct {
	body         [16]byte
	first, count uint64
	ts           int64
	seq          uint64 // of its record; 0 once filed
}

// receipts knows a topic's idempotency keys. It loads them on first need.
type receipts struct {
	log *topicLog

	mu sync.Mutex // held across I/O
	knownReceipts
}

type knownReceipts struct {
	epoch   uint64
	seen    uint64 // the keys of all records up to this seq are known
	recent  map[[16]byte]receipt
	records int // behind recent
	bytes   uint64

	filedThrough uint64 // files cover the log up to this seq
	lastFile     uint64
	index        keyIndex
	openFile     uint64 // repeats come in runs, so the last file read is kept
	open         map[[16]byte]receipt
}

func (r *receipts) subject() string { return r.log.store.subject("state.keys", r.log.topic) }

func (r *receipts) expired(ts int64) bool {
	return time.Since(time.UnixMilli(ts)) >= r.log.rule.IdempotencyWindow
}

// follow takes the keys of the newest record if that costs no waiting.
// Otherwise refresh finds them in the log.
func (r *receipts) follow(b batch) {
	if !b.has(flagReceipts) || !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	if r.epoch == b.epoch && b.keyedAt <= r.seen && b.first() > r.seen && len(r.recent) < 4*fileAfterKeys {
		r.addLocked(b)
		r.seen = b.first()
	}
}

func (r *receipts) addLocked(b batch) {
	if r.recent == nil {
		r.recent = map[[16]byte]receipt{}
	}
	for _, entry := range b.entries {
		if id := entry.Idempotency; id != (hub.Idempotency{}) && r.recent[id.Key].seq < b.first() {
			r.recent[id.Key] = receipt{id.Body, entry.Events[0].Seq, uint64(len(entry.Events)), b.ts, b.first()}
		}
	}
	r.records++
	r.bytes += sizeOf(b.events)
}

// recall sets the outcome of each entry whose key the log up to tip has seen.
func (r *receipts) recall(ctx context.Context, tip link, entries []hub.Entry, outcomes []hub.Outcome) error {
	if !slices.ContainsFunc(entries, func(e hub.Entry) bool { return e.Idempotency != hub.Idempotency{} }) {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.refreshLocked(ctx, tip); err != nil {
		return err
	}
	if r.dueLocked() {
		if err := r.fileLocked(ctx, r.dueLocked); err != nil {
			r.log.store.logger.Debug("filing idempotency keys failed", "topic", r.log.topic, "error", err)
		}
	}
	for i, entry := range entries {
		if entry.Idempotency == (hub.Idempotency{}) {
			continue
		}
		switch given, found, err := r.findLocked(ctx, entry.Idempotency.Key); {
		case err != nil:
			return err
		case found && given.body != entry.Idempotency.Body:
			outcomes[i].Err = hub.ErrIdempotencyConflict
		case found:
			outcomes[i].Receipt = ackproto.Receipt{
				Epoch: r.log.store.epochOf(tip), First: given.first, Last: given.first + given.count - 1, Duplicate: true,
			}
		}
	}
	return nil
}

func (r *receipts) findLocked(ctx context.Context, key [16]byte) (receipt, bool, error) {
	if given, found := r.recent[key]; found && !r.expired(given.ts) {
		return given, true, nil
	}
	for _, seq := range r.index.candidates(key) {
		if r.openFile != seq {
			m, err := r.log.store.state.next(ctx, r.subject(), seq)
			if err != nil {
				return receipt{}, false, err
			}
			if m.seq != seq {
				continue // it has expired
			}
			file, err := decodeKeyFile(m.data)
			if err != nil {
				return receipt{}, false, err
			}
			r.openFile, r.open = seq, maps.Collect(file.all)
		}
		if given, found := r.open[key]; found && !r.expired(given.ts) {
			return given, true, nil
		}
	}
	return receipt{}, false, nil
}

// refreshLocked learns the keys up to tip: from the files, and then from the
// records that no file covers, each of which names the one before.
func (r *receipts) refreshLocked(ctx context.Context, tip link) error {
	if r.epoch != tip.epoch {
		r.knownReceipts = knownReceipts{epoch: tip.epoch}
	}
	if tip.lastKeyed() <= r.seen {
		return nil
	}
	if err := r.loadFilesLocked(ctx); err != nil {
		return err
	}
	for seq := tip.lastKeyed(); seq > r.seen; {
		var b batch
		err := r.log.chain.records(ctx, seq, tip, scanBytes, func(record part) (err error) {
			if b, err = decodeBatch(record); err == nil {
				err = errStop
			}
			return err
		})
		if err != nil {
			return err
		}
		if b.first() != seq { // removed, which happens only once its keys are filed or expired
			if err := r.loadFilesLocked(ctx); err != nil {
				return err
			}
			break
		}
		if r.expired(b.ts) {
			break
		}
		r.addLocked(b)
		seq = b.keyedAt
	}
	r.seen = max(r.seen, tip.lastKeyed())
	return nil
}

// loadFilesLocked indexes the files that are new, whichever node wrote them.
func (r *receipts) loadFilesLocked(ctx context.Context) error {
	before := r.filedThrough
	err := r.log.store.state.each(ctx, r.subject(), r.lastFile+1, func(m message) error {
		file, err := decodeKeyFile(m.data)
		if err != nil {
			return err
		}
		if r.lastFile = m.seq; file.epoch == r.epoch {
			r.index.add(m.seq, file)
			r.filedThrough = max(r.filedThrough, file.through)
		}
		return nil
	})
	r.index.expire(r.expired)
	if r.filedThrough > before {
		maps.DeleteFunc(r.recent, func(_ [16]byte, given receipt) bool { return given.seq <= r.filedThrough })
		r.seen, r.records, r.bytes = max(r.seen, r.filedThrough), 0, 0
	}
	return err
}

func (r *receipts) dueLocked() bool {
	return len(r.recent) >= fileAfterKeys || r.records >= fileAfterRecords || r.bytes >= fileAfterBytes
}

// fileLocked files the recent keys if, given what other nodes have filed, that
// is still needed.
func (r *receipts) fileLocked(ctx context.Context, needed func() bool) error {
	if err := r.loadFilesLocked(ctx); err != nil || !needed() {
		return err
	}
	store := r.log.store
	keys := slices.Collect(maps.Keys(r.recent))
	for size := min(2*fileAfterKeys, int(store.conn.MaxPayload()-maxLinkSize)/maxReceiptSize); len(keys) > 0; {
		count := min(size, len(keys))
		var through uint64 // only the last file vouches for the others
		if count == len(keys) {
			through = r.seen
		}
		data := encodeKeyFile(r.epoch, through, keys[:count], r.recent)
		if err := store.space.takeReserve(len(data)); err != nil {
			return err
		}
		if err := store.state.putFor(ctx, r.subject(), data, r.log.rule.IdempotencyWindow); err != nil {
			return err
		}
		keys = keys[count:]
	}
	return r.loadFilesLocked(ctx)
}

// cover makes sure that no key depends on the log before the record at keep.
func (r *receipts) cover(ctx context.Context, tip, keep link) error {
	if keep.keyedAt == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.refreshLocked(ctx, tip); err != nil || keep.keyedAt <= r.filedThrough {
		return err
	}
	return r.fileLocked(ctx, func() bool { return keep.keyedAt > r.filedThrough })
}

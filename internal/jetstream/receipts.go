package jetstream

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

// An idempotency key is stored in the same record as its events, so neither
// exists without the other. Now and then the newest keys are copied into a file:
// a message of its own, which outlives the log's retention and is quick to load.
// These bounds limit what a node must read from the log before its first answer.
const (
	fileAfterKeys    = 8192
	fileAfterRecords = 1024
	fileAfterBytes   = 32 << 20
)

type receipt struct {
	codec.Receipt
	seq uint64 // of its record; 0 once filed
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

	loaded       bool   // every file was readable once
	filedThrough uint64 // files cover the log up to this seq
	lastFile     uint64
	index        receiptIndex
	openFile     uint64 // repeats come in runs, so the last file read is kept
	open         map[[16]byte]receipt
}

func (r *receipts) subject() string { return r.log.store.receiptFilesOf(r.log.topic) }

func (r *receipts) expired(ts int64) bool {
	return time.Since(time.UnixMilli(ts)) >= r.log.rule().IdempotencyWindow
}

// follow takes the keys of the newest record if that costs no waiting.
// Otherwise refresh finds them in the log.
func (r *receipts) follow(b codec.Batch) {
	if !b.Has(codec.FlagReceipts) || !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	if r.epoch == b.Epoch && b.PrevReceipts <= r.seen && b.First() > r.seen && len(r.recent) < 4*fileAfterKeys {
		r.addLocked(b)
		r.seen = b.First()
	}
}

func (r *receipts) addLocked(b codec.Batch) {
	if r.recent == nil {
		r.recent = map[[16]byte]receipt{}
	}
	for _, entry := range b.Entries {
		if id := entry.Idempotency; id != (hub.Idempotency{}) && r.recent[id.Key].seq < b.First() {
			r.recent[id.Key] = receipt{codec.Receipt{Idempotency: id, First: entry.Events[0].Seq, Count: uint64(len(entry.Events)), TS: b.TS}, b.First()}
		}
	}
	r.records++
	r.bytes += codec.SizeOf(b.Events...)
}

// recall sets the outcome of each entry whose key the log up to tip has seen.
func (r *receipts) recall(ctx context.Context, tip codec.Link, entries []hub.Entry, outcomes []hub.Outcome) error {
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
		case found && given.Body != entry.Idempotency.Body:
			outcomes[i].Err = hub.ErrIdempotencyConflict
		case found:
			outcomes[i].Receipt = ackproto.Receipt{
				Epoch: r.log.store.epochOf(tip), First: given.First, Last: given.First + given.Count - 1, Duplicate: true,
			}
		}
	}
	return nil
}

func (r *receipts) findLocked(ctx context.Context, key [16]byte) (receipt, bool, error) {
	if given, found := r.recent[key]; found && !r.expired(given.TS) {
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
			file, err := codec.DecodeReceiptFile(m.data)
			if err != nil {
				return receipt{}, false, err
			}
			r.openFile, r.open = seq, make(map[[16]byte]receipt, len(file.Receipts))
			for _, given := range file.Receipts {
				r.open[given.Key] = receipt{Receipt: given}
			}
		}
		if given, found := r.open[key]; found && !r.expired(given.TS) {
			return given, true, nil
		}
	}
	return receipt{}, false, nil
}

// refreshLocked learns the keys up to tip: from the files, and then from the
// records that no file covers, each of which names the one before.
func (r *receipts) refreshLocked(ctx context.Context, tip codec.Link) error {
	if r.epoch != tip.Epoch {
		r.knownReceipts = knownReceipts{epoch: tip.Epoch}
	}
	if tip.LastReceipts() <= r.seen {
		return nil
	}
	if err := r.loadFilesLocked(ctx); err != nil {
		return err
	}
	for seq := tip.LastReceipts(); seq > r.seen; {
		var b codec.Batch
		err := r.log.chain.records(ctx, seq, tip, scanBytes, func(record codec.Part) (err error) {
			if b, err = codec.DecodeBatch(record); err == nil {
				err = errStop
			}
			return err
		})
		if err != nil {
			return err
		}
		if b.First() != seq { // removed, which happens only once its keys are filed or expired
			if err := r.loadFilesLocked(ctx); err != nil {
				return err
			}
			break
		}
		if r.expired(b.TS) {
			break
		}
		r.addLocked(b)
		seq = b.PrevReceipts
	}
	r.seen = max(r.seen, tip.LastReceipts())
	return nil
}

// loadFilesLocked indexes the files that are new, whichever node wrote them.
func (r *receipts) loadFilesLocked(ctx context.Context) error {
	before := r.filedThrough
	index := func(m message) error {
		file, err := codec.DecodeReceiptFile(m.data)
		if err != nil || m.seq <= r.lastFile {
			return err
		}
		if r.lastFile = m.seq; file.Epoch == r.epoch {
			r.index.add(m.seq, file)
			r.filedThrough = max(r.filedThrough, file.Through)
		}
		return nil
	}
	var err error
	if state := r.log.store.state; r.loaded {
		err = state.each(ctx, r.subject(), r.lastFile+1, index)
	} else if err = state.all(ctx, r.subject(), index); err != nil {
		r.knownReceipts = knownReceipts{epoch: r.epoch} // a file that was passed over may hold any key
		return err
	}
	r.loaded = true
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
	unfiled := make([]codec.Receipt, 0, len(r.recent))
	for _, given := range r.recent {
		unfiled = append(unfiled, given.Receipt)
	}
	for size := min(2*fileAfterKeys, store.bodySize()/codec.MaxReceiptSize); len(unfiled) > 0; {
		file := codec.ReceiptFile{Epoch: r.epoch, Receipts: unfiled[:min(size, len(unfiled))]}
		if unfiled = unfiled[len(file.Receipts):]; len(unfiled) == 0 {
			file.Through = r.seen // only the last file vouches for the others
		}
		data := file.Encode()
		if err := store.space.takeReserve(len(data)); err != nil {
			return err
		}
		if err := store.state.putFor(ctx, r.subject(), data, r.log.rule().IdempotencyWindow); err != nil {
			return err
		}
	}
	return r.loadFilesLocked(ctx)
}

// cover makes sure that no key depends on the log before the record at keep.
func (r *receipts) cover(ctx context.Context, tip, keep codec.Link) error {
	if keep.PrevReceipts == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.refreshLocked(ctx, tip); err != nil || keep.PrevReceipts <= r.filedThrough {
		return err
	}
	return r.fileLocked(ctx, func() bool { return keep.PrevReceipts > r.filedThrough })
}

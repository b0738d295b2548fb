package jetstream

import (
	"encoding/binary"
	"slices"

	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

// A receiptIndex says which files may hold a key, in eight bytes a key. It is a few
// sorted runs, oldest first, so that expiry drops a run whole.
type receiptIndex []indexRun

type indexRun struct {
	entries []uint64 // the top of a key, and below it a place in files
	files   []uint64 // their seqs
	newest  int64    // TS
}

const (
	placeBits  = 20
	placeMask  = 1<<placeBits - 1
	maxRunKeys = 1 << placeBits
)

func keyTop(key [16]byte) uint64 { return binary.BigEndian.Uint64(key[:]) &^ placeMask }

func (x *receiptIndex) add(seq uint64, file codec.ReceiptFile) {
	if len(file.Receipts) == 0 {
		return
	}
	run := indexRun{entries: make([]uint64, len(file.Receipts)), files: []uint64{seq}}
	for i, given := range file.Receipts {
		run.entries[i], run.newest = keyTop(given.Key), max(run.newest, given.TS)
	}
	slices.Sort(run.entries)
	runs := *x
	for len(runs) > 0 {
		older := runs[len(runs)-1]
		if len(older.entries) > 2*len(run.entries) || len(older.entries)+len(run.entries) > maxRunKeys {
			break
		}
		runs[len(runs)-1] = indexRun{}
		run, runs = mergeRuns(older, run), runs[:len(runs)-1]
	}
	*x = append(runs, run)
}

func mergeRuns(older, newer indexRun) indexRun {
	entries, rest := make([]uint64, 0, len(older.entries)+len(newer.entries)), older.entries
	for _, entry := range newer.entries {
		entry += uint64(len(older.files))
		for ; len(rest) > 0 && rest[0] < entry; rest = rest[1:] {
			entries = append(entries, rest[0])
		}
		entries = append(entries, entry)
	}
	return indexRun{append(entries, rest...), append(older.files, newer.files...), max(older.newest, newer.newest)}
}

func (x *receiptIndex) expire(expired func(ts int64) bool) {
	*x = slices.DeleteFunc(*x, func(run indexRun) bool { return expired(run.newest) })
}

// candidates returns the seq of every file that holds the key, and very rarely
// of one that does not.
func (x *receiptIndex) candidates(key [16]byte) (files []uint64) {
	top := keyTop(key)
	for _, run := range *x {
		i, _ := slices.BinarySearch(run.entries, top)
		for ; i < len(run.entries) && run.entries[i]&^placeMask == top; i++ {
			files = append(files, run.files[run.entries[i]&placeMask])
		}
	}
	return files
}

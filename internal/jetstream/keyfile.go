package jetstream

import (
	"encoding/binary"
	"slices"
)

// A keyFile is a stored list of idempotency keys and their receipts.
type keyFile struct {
	epoch    uint64
	through  uint64 // with the earlier files, it covers the log up to this seq
	keys     [][16]byte
	receipts []receipt
}

func encodeKeyFile(epoch, through uint64, keys [][16]byte, receipts map[[16]byte]receipt) []byte {
	data := appendNumbers(make([]byte, 0, (len(keys)+1)*maxReceiptSize), epoch, through)
	for _, key := range keys {
		given := receipts[key]
		data = appendNumbers(append(append(data, key[:]...), given.body[:]...), given.first, given.count, uint64(given.ts))
	}
	return data
}

func decodeKeyFile(data []byte) (keyFile, error) {
	d, most := decoder{rest: data}, len(data)/32
	file := keyFile{d.number(), d.number(), make([][16]byte, 0, most), make([]receipt, 0, most)}
	for d.more() {
		file.keys = append(file.keys, d.digest())
		file.receipts = append(file.receipts, receipt{body: d.digest(), first: d.number(), count: d.number(), ts: int64(d.number())})
	}
	return file, d.err
}

func (f keyFile) all(yield func([16]byte, receipt) bool) {
	for i, key := range f.keys {
		if !yield(key, f.receipts[i]) {
			return
		}
	}
}

// A keyIndex says which files may hold a key, in eight bytes a key. It is a few
// sorted runs, oldest first, so that expiry drops a run whole.
type keyIndex []keyRun

type keyRun struct {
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

func (x *keyIndex) add(seq uint64, file keyFile) {
	if len(file.keys) == 0 {
		return
	}
	run := keyRun{entries: make([]uint64, len(file.keys)), files: []uint64{seq}}
	for i, key := range file.keys {
		run.entries[i], run.newest = keyTop(key), max(run.newest, file.receipts[i].ts)
	}
	slices.Sort(run.entries)
	runs := *x
	for len(runs) > 0 {
		older := runs[len(runs)-1]
		if len(older.entries) > 2*len(run.entries) || len(older.entries)+len(run.entries) > maxRunKeys {
			break
		}
		runs[len(runs)-1] = keyRun{}
		run, runs = mergeRuns(older, run), runs[:len(runs)-1]
	}
	*x = append(runs, run)
}

func mergeRuns(older, newer keyRun) keyRun {
	entries, rest := make([]uint64, 0, len(older.entries)+len(newer.entries)), older.entries
	for _, entry := range newer.entries {
		entry += uint64(len(older.files))
		for ; len(rest) > 0 && rest[0] < entry; rest = rest[1:] {
			entries = append(entries, rest[0])
		}
		entries = append(entries, entry)
	}
	return keyRun{append(entries, rest...), append(older.files, newer.files...), max(older.newest, newer.newest)}
}

func (x *keyIndex) expire(expired func(ts int64) bool) {
	*x = slices.DeleteFunc(*x, func(run keyRun) bool { return expired(run.newest) })
}

// candidates returns the seq of every file that holds the key, and very rarely
// of one that does not.
func (x *keyIndex) candidates(key [16]byte) (files []uint64) {
	top := keyTop(key)
	for _, run := range *x {
		i, _ := slices.BinarySearch(run.entries, top)
		for ; i < len(run.entries) && run.entries[i]&^placeMask == top; i++ {
			files = append(files, run.files[run.entries[i]&placeMask])
		}
	}
	return files
}

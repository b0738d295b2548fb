package jetstream

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
)

// An extent is a file beside the embedded server's own that says how much they
// must hold. When a file has been cut short or removed, NATS starts with what is
// left, and the numbers of lost events would be given out again.
//
// It is written after each message but not synced: it may say too little, and
// never too much. Outside servers have a nil extent.
type extent struct {
	dir      string
	found    bool       // an earlier gateway left it
	streams  [3]string  // their names, the log's first; set once they are known to be whole
	removing sync.Mutex // held while messages of the log are removed

	mu    sync.Mutex
	file  *os.File
	known bounds
}

// bounds are the file's content.
type bounds struct {
	Last    [3]uint64 // each stream has reached this seq
	Removed uint64    // the log lacks at most this many messages
	Blocks  uint64    // the size of the message files at a clean stop; otherwise 0
}

// openExtent is for a directory that NATS has not started on yet. It returns
// damage if the message files have shrunk since a clean stop.
func openExtent(dir string) (e *extent, err error) {
	e = &extent{dir: dir}
	if e.file, err = os.OpenFile(filepath.Join(dir, extentFile), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if e.found = binary.Read(e.file, binary.BigEndian, &e.known) == nil; !e.found {
		return e, nil
	}
	if size := blockBytes(dir); size < e.known.Blocks {
		return e, damagef("its message files have lost %d bytes since the gateway stopped", e.known.Blocks-size)
	}
	return e, e.changeAndSync(func(b *bounds) { b.Blocks = 0 })
}

// blockBytes returns the size of the files in which NATS keeps messages.
func blockBytes(dir string) (total uint64) {
	blocks, _ := fs.Glob(os.DirFS(dir), server.JetStreamStoreDir+"/*/streams/*/msgs/*.blk") // the pattern is valid
	for _, block := range blocks {
		if info, err := os.Stat(filepath.Join(dir, block)); err == nil {
			total += uint64(info.Size())
		}
	}
	return total
}

// countsLog reports whether check would notice any message that the log has lost.
func (e *extent) countsLog() bool { return e.found && e.known.Removed != math.MaxUint64 }

// check compares the i-th stream with what the last gateway left.
func (e *extent) check(ctx context.Context, i int, s stream) error {
	e.mu.Lock()
	known := e.known // first, since the stream may grow
	e.mu.Unlock()
	info, err := s.info(ctx)
	switch state := info.State; {
	case isMissing(err) && known.Last[i] > 0:
		return damagef("the stream %s is missing", s.name)
	case err != nil && !isMissing(err):
		return err
	case state.LastSeq < known.Last[i]:
		return damagef("the stream %s has lost the newest %d of its messages", s.name, known.Last[i]-state.LastSeq)
	case i == 0 && state.LastSeq-state.Msgs > known.Removed:
		return damagef("the stream %s has lost %d of its messages", s.name, state.LastSeq-state.Msgs-known.Removed)
	}
	return nil
}

// checkLog is check while the gateway runs. When NATS meets a garbled message, it
// may drop the rest of that file.
func (e *extent) checkLog(ctx context.Context, log stream) error {
	if !e.begun() || !e.removing.TryLock() {
		return nil
	}
	defer e.removing.Unlock()
	return e.check(ctx, 0, log)
}

// begin starts the file anew, from streams that are known to be whole.
func (e *extent) begin(ctx context.Context, streams [3]stream) error {
	var now bounds
	for i, s := range streams {
		info, err := s.info(ctx)
		if err != nil {
			return err
		}
		if e.streams[i], now.Last[i] = s.name, info.State.LastSeq; i == 0 {
			now.Removed = info.State.LastSeq - info.State.Msgs
		}
	}
	return e.changeAndSync(func(b *bounds) { *b = now })
}

func (e *extent) changeAndSync(apply func(*bounds)) error {
	return errors.Join(e.change(apply), e.file.Sync())
}

func (e *extent) begun() bool { return e != nil && e.streams[0] != "" }

func (e *extent) change(apply func(*bounds)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	apply(&e.known)
	data, _ := binary.Append(nil, binary.BigEndian, &e.known) // it holds only numbers
	_, err := e.file.WriteAt(data, 0)
	return err
}

// reach notes that a stream has stored the message at seq.
func (e *extent) reach(name string, seq uint64) {
	if e.begun() {
		i := slices.Index(e.streams[:], name)
		_ = e.change(func(b *bounds) { b.Last[i] = max(b.Last[i], seq) }) // the file then says too little
	}
}

// allowRemoval calls remove, and sees to it that what goes is not taken for lost.
func (e *extent) allowRemoval(ctx context.Context, from stream, remove func() error) error {
	if !e.begun() || from.name != e.streams[0] {
		return remove()
	}
	e.removing.Lock()
	defer e.removing.Unlock()
	if err := e.check(ctx, 0, from); err != nil {
		return err
	}
	if err := e.changeAndSync(func(b *bounds) { b.Removed = math.MaxUint64 }); err != nil {
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	info, err := from.info(ctx)
	if err != nil {
		return err
	}
	return e.change(func(b *bounds) { b.Removed = info.State.LastSeq - info.State.Msgs })
}

// close must follow the server's stop. If it fails, the file says too little.
func (e *extent) close() {
	if e.begun() {
		_ = e.change(func(b *bounds) { b.Blocks = blockBytes(e.dir) })
	}
	if e != nil {
		_ = e.file.Close()
	}
}

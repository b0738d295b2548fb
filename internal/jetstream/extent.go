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
// never too much. A nil extent does nothing.
type extent struct {
	streams  [3]stream  // the log first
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

// readBounds returns what the data directory's extent says, if it has one.
func readBounds(dir string) (known bounds, found bool) {
	data, _ := os.ReadFile(filepath.Join(dir, extentFile)) // if it is there, openExtent meets the same error
	if _, err := binary.Decode(data, binary.BigEndian, &known); err != nil {
		return bounds{Removed: math.MaxUint64}, false
	}
	return known, true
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

// checkBlocks is for a directory that NATS has not started on yet.
func (b bounds) checkBlocks(dir string) error {
	if found := blockBytes(dir); found < b.Blocks {
		return damagef("its message files have lost %d bytes since the gateway stopped", b.Blocks-found)
	}
	return nil
}

func (b bounds) checkStreams(ctx context.Context, streams [3]stream) error {
	for i, s := range streams {
		info, err := s.info(ctx)
		switch state := info.State; {
		case err != nil && !isMissing(err):
			return err
		case state.LastSeq < b.Last[i]:
			return damagef("the stream %s has lost its newest %d messages", s.name, b.Last[i]-state.LastSeq)
		case i == 0 && state.LastSeq-state.Msgs > b.Removed:
			return damagef("the stream %s has lost %d messages", s.name, state.LastSeq-state.Msgs-b.Removed)
		}
	}
	return nil
}

// open starts the file anew, from streams that are known to be whole.
func (e *extent) open(ctx context.Context, dir string, streams [3]stream) (err error) {
	e.streams = streams
	for i, s := range streams {
		info, err := s.info(ctx)
		if err != nil {
			return err
		}
		if e.known.Last[i] = info.State.LastSeq; i == 0 {
			e.known.Removed = info.State.LastSeq - info.State.Msgs
		}
	}
	if e.file, err = os.OpenFile(filepath.Join(dir, extentFile), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
		return err
	}
	return errors.Join(e.change(func(*bounds) {}), e.file.Sync())
}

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
	if e != nil {
		i := slices.IndexFunc(e.streams[:], func(s stream) bool { return s.name == name })
		_ = e.change(func(b *bounds) { b.Last[i] = max(b.Last[i], seq) }) // the file then says too little
	}
}

// allowRemoval calls remove, and sees to it that what goes is not taken for lost.
func (e *extent) allowRemoval(ctx context.Context, from stream, remove func() error) error {
	if e == nil || from.name != e.streams[0].name {
		return remove()
	}
	e.removing.Lock()
	defer e.removing.Unlock()
	if err := errors.Join(e.change(func(b *bounds) { b.Removed = math.MaxUint64 }), e.file.Sync()); err != nil {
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

// close must follow the server's stop.
func (e *extent) close(dir string) error {
	if e == nil || e.file == nil {
		return nil
	}
	return errors.Join(e.change(func(b *bounds) { b.Blocks = blockBytes(dir) }), e.file.Close())
}

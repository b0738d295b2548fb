// Package lease lets one node at a time do a job, such as polling a feed.
//
// A lease is a value that names its holder, who rewrites it to show that it
// lives. Each node times that by its own clock, so clocks need not agree.
package lease

import (
	"bytes"
	"context"
	"sync"
	"time"
)

const (
	renewEvery  = time.Second
	giveUpAfter = 4 * time.Second // the holder stops if it has not renewed for this long
	takeAfter   = 5 * time.Second // another node takes a lease that has not changed for this long
	lookEvery   = 250 * time.Millisecond
)

// A Register is a value that all nodes share.
type Register interface {
	// Read returns the value and its revision, which is 0 if there is none.
	Read(ctx context.Context) (value []byte, revision uint64, err error)
	// Write replaces the value if it is still at revision. After an error it
	// may have done so or not.
	Write(ctx context.Context, value []byte, revision uint64) (next uint64, err error)
}

// A Lease is one node's view of a lease.
type Lease struct {
	Register Register
	Holder   []byte // names this node
}

// Run calls work each time this node gains the lease, with a context that ends
// when it is lost. When ctx ends, Run gives the lease up and returns.
func (l Lease) Run(ctx context.Context, work func(context.Context)) {
	var seen uint64
	for since, more := time.Now(), ctx.Err() == nil; more; more = sleep(ctx, lookEvery) {
		holder, revision, err := l.Register.Read(ctx)
		if err != nil || revision != seen {
			seen, since = revision, time.Now()
		}
		if err == nil && (len(holder) == 0 || bytes.Equal(holder, l.Holder) || time.Since(since) >= takeAfter) {
			l.hold(ctx, revision, work)
		}
	}
}

// hold takes the lease if it is still at revision, and works while it lasts.
func (l Lease) hold(ctx context.Context, revision uint64, work func(context.Context)) {
	began := time.Now()
	revision, err := l.Register.Write(ctx, l.Holder, revision)
	if err != nil {
		return
	}
	held, lose := context.WithCancel(ctx)
	expiry := time.AfterFunc(giveUpAfter-time.Since(began), lose)
	var working sync.WaitGroup
	working.Go(func() { work(held) })
	for taken := false; !taken && sleep(held, renewEvery); {
		var next uint64
		began = time.Now()
		if next, taken = l.rewrite(held, revision, l.Holder); next != 0 {
			revision = next
			expiry.Reset(giveUpAfter - time.Since(began))
		}
	}
	expiry.Stop()
	lose()
	working.Wait()
	if ctx.Err() != nil {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		l.rewrite(leaving, revision, nil) // otherwise it expires
	}
}

// rewrite returns the lease's new revision, or 0 and whether another node has it.
func (l Lease) rewrite(ctx context.Context, revision uint64, value []byte) (next uint64, taken bool) {
	next, err := l.Register.Write(ctx, value, revision)
	if err == nil {
		return next, false
	}
	holder, revision, err := l.Register.Read(ctx) // a write whose answer got lost may have moved it
	if err != nil || !bytes.Equal(holder, l.Holder) {
		return 0, err == nil
	}
	if next, err = l.Register.Write(ctx, value, revision); err != nil {
		return 0, false
	}
	return next, false
}

// sleep reports whether d has passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

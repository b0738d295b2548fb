package jetstream

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// saveDelay lets a consumer's acks share a write.
const saveDelay = 200 * time.Millisecond

// A claim is this node's hold on a named consumer.
type claim struct {
	consumers *consumers
	key       string
	start     ackproto.Position
	replaced  func()
	hurry     chan struct{}

	writing  sync.Mutex // held across I/O
	revision uint64     // guarded by writing

	mu       sync.Mutex
	record   consumerRecord
	unsaved  bool
	saving   bool // a goroutine sees to that
	released bool
	voided   bool
}

func (c *claim) Position() ackproto.Position { return c.start }

func (c *claim) Advance(to ackproto.Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.voided || c.released {
		return
	}
	store := c.consumers.store
	c.record.Epoch, c.record.Seq, c.unsaved = strings.TrimSuffix(to.Epoch, store.generation), to.Seq, true
	if !c.saving {
		c.saving = true
		store.spawn(c.keepSaving)
	}
}

func (c *claim) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released {
		return
	}
	c.released = true
	c.hurry <- struct{}{}
	if !c.saving {
		c.dropLocked()
	}
}

func (c *claim) dropLocked() {
	c.consumers.mu.Lock()
	defer c.consumers.mu.Unlock()
	if c.consumers.claims[c.key] == c {
		delete(c.consumers.claims, c.key)
	}
}

// void ends the claim against its holder's will, and returns how far it came.
func (c *claim) void() consumerRecord {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.voided && !c.released {
		c.consumers.store.spawn(func(context.Context) { c.replaced() })
	}
	c.voided, c.unsaved = true, false
	c.dropLocked()
	return c.record
}

func (c *claim) keepSaving(ctx context.Context) {
	for more := true; more; {
		select {
		case <-time.After(saveDelay):
		case <-c.hurry:
		case <-ctx.Done():
			return
		}
		_ = c.save(ctx) // it stays unsaved, and the store reports its own health
		c.mu.Lock()
		if more, c.saving = c.unsaved, c.unsaved; !more && c.released {
			c.dropLocked()
		}
		c.mu.Unlock()
	}
}

func (c *claim) save(ctx context.Context) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	record, unsaved := c.record, c.unsaved
	c.mu.Unlock()
	if !unsaved {
		return nil
	}
	revision, err := c.consumers.write(ctx, c.key, record, c.revision)
	if errors.Is(err, errMoved) {
		return errors.Join(err, c.verifyWriting(ctx))
	} else if err != nil {
		return err
	}
	c.revision = revision
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsaved = c.unsaved && c.record != record
	return nil
}

func (c *claim) verify(ctx context.Context) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.verifyWriting(ctx)
}

// verifyWriting finds out who holds the consumer. If it is still this claim, a
// write whose answer got lost has moved the revision.
func (c *claim) verifyWriting(ctx context.Context) error {
	stored, revision, err := c.consumers.read(ctx, c.key)
	if err != nil || revision != 0 && revision < c.revision {
		return err
	}
	c.mu.Lock()
	ours := stored.Claim == c.record.Claim
	c.mu.Unlock()
	if c.revision = revision; !ours {
		c.void()
	}
	return nil
}

package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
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

	mu           sync.Mutex
	record       codec.Consumer
	unsaved      bool
	saving       bool  // a goroutine sees to that
	failure      error // of the saves since failingSince
	failingSince time.Time
	released     bool
	voided       bool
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
func (c *claim) void() codec.Consumer {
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
		err := c.save(ctx)
		c.mu.Lock()
		if c.failure == nil {
			c.failingSince = time.Now()
		}
		c.failure = err
		if more, c.saving = c.unsaved, c.unsaved; !more && c.released {
			c.dropLocked()
		}
		c.mu.Unlock()
	}
}

// failingPatience outlasts the election of a leader.
const failingPatience = 15 * time.Second

// fault returns why the position is not being stored, unless that may be about to pass.
func (c *claim) fault() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if refusedForSpace(c.failure) || errors.Is(c.failure, errDiskFull) || c.failure != nil && time.Since(c.failingSince) > failingPatience {
		return fmt.Errorf("the position of the consumer %q of the topic %q is not being stored: %w", c.record.Name, c.record.Topic, c.failure)
	}
	return nil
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

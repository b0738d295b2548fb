package hub

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"
)

// names maps names to topics, in shards that each have a lock for an instant. With
// 100,000 topics a sync.Map took a seventh of a publish, in cache misses.
type names struct{ shards [64]shard }

type shard struct {
	mu     sync.RWMutex
	topics map[string]*topic
	_      [32]byte // so that each has a cache line
}

var nameSeed = maphash.MakeSeed()

func (n *names) shardOf(name string) *shard {
	return &n.shards[maphash.String(nameSeed, name)%uint64(len(n.shards))]
}

func (n *names) find(name string) *topic {
	s := n.shardOf(name)
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.topics[name]
}

// add reports whether the topic's name was free.
func (n *names) add(t *topic) bool {
	s := n.shardOf(t.name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.topics == nil {
		s.topics = make(map[string]*topic)
	} else if s.topics[t.name] != nil {
		return false
	}
	s.topics[t.name] = t
	return true
}

func (n *names) remove(t *topic) {
	s := n.shardOf(t.name)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.topics, t.name)
}

// all yields the topics, with no lock held.
func (n *names) all(yield func(*topic) bool) {
	for i := range n.shards {
		s := &n.shards[i]
		s.mu.RLock()
		topics := slices.Collect(maps.Values(s.topics))
		s.mu.RUnlock()
		for _, t := range topics {
			if !yield(t) {
				return
			}
		}
	}
}

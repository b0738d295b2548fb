package feed

import (
	"slices"
	"time"
)

// Coverage sorts a feed's keys into three groups that do not overlap. A bulk
// feed's keys are those it was given and those in its last good reply.
type Coverage struct {
	// Covered counts the keys whose last tick was recent, and either succeeded
	// or was skipped because the caller's stream reaches them.
	Covered int
	// NotCovered lists the keys that failed, are overdue or await their first fetch.
	NotCovered []string
	// Refused lists the keys that the source has refused since they last delivered.
	Refused []string
}

// Coverage reports which keys are up to date. It never waits for a fetch or a
// callback, and changes nothing. The lists are sorted.
func (p *Poller[T]) Coverage() Coverage {
	var c Coverage
	p.mu.Lock()
	if p.cfg.PerKey {
		p.coverKeysLocked(&c)
	} else {
		p.coverBulkLocked(&c)
	}
	p.mu.Unlock()
	slices.Sort(c.NotCovered)
	slices.Sort(c.Refused)
	return c
}

func (c *Coverage) count(key string, covered bool) {
	if covered {
		c.Covered++
	} else {
		c.NotCovered = append(c.NotCovered, key)
	}
}

func (p *Poller[T]) recent(j *job) bool {
	return time.Since(j.ended) <= max(p.cfg.SilentAfter, 2*p.cfg.Interval)
}

func (p *Poller[T]) coverKeysLocked(c *Coverage) {
	for key, j := range p.keys {
		if j.refused && j.outcome != skipped {
			c.Refused = append(c.Refused, key)
			continue
		}
		c.count(key, p.recent(j) && (j.outcome == succeeded || j.outcome == skipped))
	}
}

func (p *Poller[T]) coverBulkLocked(c *Coverage) {
	fresh := p.bulk.outcome == succeeded && p.recent(p.bulk)
	inReply := make(map[string]bool, len(p.keys))
	for _, key := range p.replyKeys {
		if p.keys[key] != nil {
			inReply[key] = true
		} else {
			c.count(key, fresh)
		}
	}
	for key, j := range p.keys {
		streamed := j.outcome == skipped && p.recent(j)
		c.count(key, streamed || fresh && (inReply[key] || p.cfg.KeysOf == nil))
	}
}

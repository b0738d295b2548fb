package bridge

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/feed"
)

// A memoryCluster has one lease, which the test hands out.
type memoryCluster struct {
	mu       sync.Mutex
	status   []byte
	watchers []func([]byte)
}

// A member is one node's view of a memoryCluster.
type member struct {
	*memoryCluster
	leases chan context.Context
}

func (c *memoryCluster) join() member { return member{c, make(chan context.Context)} }

// grant gives m the lease until the function it returns is called.
func (m member) grant() (revoke func()) {
	lease, cancel := context.WithCancel(context.Background())
	m.leases <- lease
	pass(0)
	return func() { cancel(); pass(0) }
}

func (m member) Lead(ctx context.Context, _ string, poll func(context.Context)) {
	for {
		select {
		case lease := <-m.leases:
			term, end := context.WithCancel(lease)
			stop := context.AfterFunc(ctx, end)
			poll(term)
			stop()
			end()
		case <-ctx.Done():
			return
		}
	}
}

func (c *memoryCluster) Share(_ context.Context, _ string, status []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
	for _, receive := range c.watchers {
		receive(status)
	}
	return nil
}

func (c *memoryCluster) Watch(ctx context.Context, _ string, receive func([]byte)) {
	c.mu.Lock()
	if c.watchers = append(c.watchers, receive); c.status != nil {
		receive(c.status)
	}
	c.mu.Unlock()
	<-ctx.Done()
}

func TestOnlyTheLeaseHolderPollsAndEveryNodeKnowsTheHealth(t *testing.T) {
	run(t, latest, func(r *rig) {
		cluster, other := new(memoryCluster), newRig(r.t, latest, r.upstream)
		leader := cluster.join()
		r.serve("/", twoBuses)
		r.start(bulk(), leader)
		follower, reader := other.start(bulk(), cluster.join()), other.watch()
		leader.grant()
		pass(3 * interval)
		r.equal("requests", r.count(), 4)
		r.equal("covered", follower.Statuses()[0].Covered, 2)
		r.serve("/", "<html>")
		pass(10 * interval)
		reader.want("starting live silent")
		s := follower.Statuses()[0]
		r.equal("status", []any{s.NotCovered, s.LastError, s.Polls}, []any{[]string{"1", "2"}, "the reply is an HTML page", feed.Polls{}})

		late := newRig(r.t, latest, r.upstream)
		late.start(bulk(), cluster.join())
		late.watch().want("silent")
	})
}

// One hub stands for the topic that both nodes share.
func TestATakeoverComparesWithTheTopicAndSendsNoNotice(t *testing.T) {
	run(t, latest, func(r *rig) {
		cluster := new(memoryCluster)
		first, second := cluster.join(), cluster.join()
		r.serve("/", twoBuses)
		node := r.start(bulk(), first)
		r.start(bulk(), second)
		revoke := first.grant()
		reader := r.watch()
		reader.want(`live 1={"id":1} 2={"id":2}`)

		revoke()
		r.serve("/", "one failure is no silence")
		revoke = second.grant()
		r.poll(`[{"id":2},{"id":3}]`)
		reader.want(`3={"id":3} -1`)

		revoke()
		r.serve("/", twoBuses) // just what the first node saw last
		first.grant()
		reader.want(`1={"id":1} -3`)
		r.equal("polls over both terms", node.Statuses()[0].Polls, feed.Polls{OK: 2})
	})
}

func TestAFeedThatNoNodePollsIsSilent(t *testing.T) {
	run(t, latest, func(r *rig) {
		node := new(memoryCluster).join()
		r.serve("/", twoBuses)
		b := r.start(bulk(), node)
		node.grant()()
		reader := r.watch()
		reader.take()
		pass(time.Minute)
		r.equal("covered", b.Statuses()[0].Covered, 0)
		node.grant()
		reader.want("silent live")
	})
}

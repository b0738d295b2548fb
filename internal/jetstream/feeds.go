package jetstream

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// A lease is a message that names its holder, who rewrites it to show that it
// lives. Each node times that by its own clock, so clocks need not agree.
const (
	renewEvery  = time.Second
	giveUpAfter = 4 * time.Second // the holder stops if it has not renewed for this long
	takeAfter   = 5 * time.Second // another node takes a lease that has not changed for this long
	lookEvery   = 250 * time.Millisecond
)

func (s *Store) feedSubject(kind, feed string) string {
	return s.namespace + ".feed." + kind + ".x" + hex.EncodeToString([]byte(feed))
}

// Lead implements bridge.Cluster.
func (s *Store) Lead(ctx context.Context, feed string, poll func(context.Context)) {
	l := lease{s.feeds, s.feedSubject("lease", feed), appendNumbers(nil, s.nextWriter())}
	var seen uint64
	for since := time.Now(); ctx.Err() == nil; _ = pause(ctx, lookEvery) {
		m, err := l.stream.last(ctx, l.subject)
		if err != nil || m.seq != seen {
			seen, since = m.seq, time.Now()
		}
		if err == nil && (len(m.data) == 0 || bytes.Equal(m.data, l.holder) || time.Since(since) >= takeAfter) {
			l.hold(ctx, m.seq, poll)
		}
	}
}

type lease struct {
	stream  stream
	subject string
	holder  []byte
}

// hold takes the lease if it is still at revision, and polls while it lasts.
func (l lease) hold(ctx context.Context, revision uint64, poll func(context.Context)) {
	renewed := time.Now()
	revision, err := l.stream.putAfter(ctx, l.subject, l.holder, l.subject, revision)
	if err != nil {
		return
	}
	held, lose := context.WithCancel(ctx)
	expiry := time.AfterFunc(giveUpAfter-time.Since(renewed), lose)
	var polling sync.WaitGroup
	polling.Go(func() { poll(held) })
	for pause(held, renewEvery) == nil {
		renewed = time.Now()
		if revision, err = l.renew(held, revision, l.holder); err == nil {
			expiry.Reset(giveUpAfter - time.Since(renewed))
		} else if errors.Is(err, errMoved) {
			break
		}
	}
	expiry.Stop()
	lose()
	polling.Wait()
	if ctx.Err() != nil {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = l.renew(leaving, revision, nil) // otherwise it expires
	}
}

// renew rewrites the lease, and returns errMoved if another node has it.
func (l lease) renew(ctx context.Context, revision uint64, holder []byte) (uint64, error) {
	next, err := l.stream.putAfter(ctx, l.subject, holder, l.subject, revision)
	if errors.Is(err, errMoved) { // perhaps by a renewal whose answer got lost
		var m message
		if m, err = l.stream.last(ctx, l.subject); err == nil && !bytes.Equal(m.data, l.holder) {
			return revision, errMoved
		} else if err == nil {
			next, err = l.stream.putAfter(ctx, l.subject, holder, l.subject, m.seq)
		}
	}
	if err != nil {
		return revision, err
	}
	return next, nil
}

// Share implements bridge.Cluster.
func (s *Store) Share(ctx context.Context, feed string, status []byte) error {
	return s.feeds.exchange(ctx, &nats.Msg{Subject: s.feedSubject("status", feed), Data: status}, nil)
}

// Watch implements bridge.Cluster.
func (s *Store) Watch(ctx context.Context, feed string, receive func(status []byte)) {
	for seen := uint64(0); ctx.Err() == nil; _ = pause(ctx, lookEvery) {
		request := getRequest{Seq: seen + 1, NextFor: s.feedSubject("status", feed)}
		if m, err := s.feeds.askLeader(ctx, request); err == nil && m.seq != 0 {
			seen = m.seq
			receive(m.data)
		}
	}
}

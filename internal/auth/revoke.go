package auth

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A Ledger is a small map that every node shares, and that outlasts a restart.
type Ledger interface {
	// Keep stores a value, or deletes the key for nil.
	Keep(ctx context.Context, key string, value []byte) error
	// FollowKept calls receive with every entry, and returns. It goes on calling
	// it with each change, made by any node, until ctx ends.
	FollowKept(ctx context.Context, receive func(key string, value []byte)) error
}

// maxRevocations is how many subjects are remembered. Past it the oldest
// revocation applies to everybody instead, so none is ever undone.
const maxRevocations = 100_000

// everybody stands for all subjects among the revocations. No token has it.
const everybody = KeySubject

// revocations holds, for each subject, the Unix millisecond up to which its
// tokens are void. The Ledger has the same, in decimal.
type revocations struct {
	mu    sync.RWMutex
	until map[string]int64
}

// Revoke makes the tokens that a subject has been issued so far count as
// expired. An iat tells only the second, so all tokens of this second go too,
// and Revoke returns once it is over: a token issued afterwards is good.
func (a *Authority) Revoke(ctx context.Context, subject string) error {
	if err := checkSubject(subject); err != nil {
		return ackproto.Errorf(ackproto.BadRequest, "%v", err)
	}
	now := time.Now()
	if err := a.revoke(ctx, subject, now.UnixMilli()); err != nil {
		return ackproto.Errorf(ackproto.Unavailable, "the revocation holds on this node, but could not be stored: try again: %v", err)
	}
	if err := a.trimRevocations(ctx, maxRevocations); err != nil {
		a.options.Logger.Warn("cannot forget the oldest revocation", "error", err)
	}
	select {
	case <-time.After(time.Until(now.Truncate(time.Second).Add(time.Second))):
	case <-ctx.Done():
	}
	return nil
}

func (a *Authority) revoke(ctx context.Context, subject string, until int64) error {
	return a.record(ctx, subject, strconv.AppendInt(nil, until, 10))
}

// record makes a change here, and then on every other node.
func (a *Authority) record(ctx context.Context, subject string, value []byte) error {
	a.receiveRevocation(subject, value)
	if a.options.Ledger == nil {
		return nil
	}
	return a.options.Ledger.Keep(ctx, subject, value)
}

func (a *Authority) trimRevocations(ctx context.Context, limit int) error {
	for {
		subject, until, found := a.revocations.oldestBeyond(limit)
		if !found {
			return nil
		}
		a.options.Logger.Warn("too many subjects are revoked: all tokens that are older than the oldest revocation now count as expired",
			"limit", limit, "issued_until", time.UnixMilli(until))
		if err := a.revoke(ctx, everybody, until); err != nil {
			return err
		}
		if err := a.record(ctx, subject, nil); err != nil {
			return err
		}
	}
}

func (a *Authority) receiveRevocation(subject string, value []byte) {
	if value == nil {
		a.revocations.forget(subject)
		return
	}
	until, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		a.options.Logger.Error("a stored revocation is damaged, and is taken to be from now", "subject", subject)
		until = time.Now().UnixMilli()
	}
	if !a.revocations.extend(subject, until) {
		return
	}
	if subject == everybody {
		subject = ""
	}
	a.options.Recheck(subject)
}

func (r *revocations) check(g *Grant) error {
	r.mu.RLock()
	until := max(r.until[g.subject], r.until[everybody])
	r.mu.RUnlock()
	switch {
	case until == 0:
		return nil
	case g.issuedAt.IsZero():
		return expiry("the subject's tokens were revoked, so a new one needs an iat, in seconds")
	case g.issuedAt.UnixMilli() <= until:
		return expiry("the token was revoked: get a new one")
	}
	return nil
}

// extend reports whether that is news. A revocation never moves back.
func (r *revocations) extend(subject string, until int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if until <= r.until[subject] {
		return false
	}
	if r.until == nil {
		r.until = map[string]int64{}
	}
	r.until[subject] = until
	return true
}

// forget drops a revocation, if the one for everybody covers it. One that was
// renewed meanwhile stays.
func (r *revocations) forget(subject string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.until[subject] <= r.until[everybody] {
		delete(r.until, subject)
	}
}

// oldestBeyond finds the oldest revocation, if there are more than limit.
func (r *revocations) oldestBeyond(limit int) (oldest string, oldestUntil int64, found bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if len(r.until) <= limit {
		return "", 0, false
	}
	for subject, until := range r.until {
		if subject != everybody && (!found || until < oldestUntil) {
			oldest, oldestUntil, found = subject, until, true
		}
	}
	return oldest, oldestUntil, found
}

package feed_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/feed"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A behaviour is how the scripted source answers one fetch.
type behaviour func(ctx context.Context) error

func answer(context.Context) error   { return nil }
func fail(context.Context) error     { return errors.New("down") }
func refuse(context.Context) error   { return feed.ErrRefused }
func hang(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }

func slowly(d time.Duration, then behaviour) behaviour {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return then(ctx)
	}
}

// A rig runs a poller in fake time and notes everything it does.
type rig struct {
	*feed.Poller[string]
	t     *testing.T
	start time.Time

	mu       sync.Mutex
	usual    behaviour
	special  map[string]behaviour
	streamed map[string]bool
	seen     map[string][]time.Duration // when each thing happened, such as "fetch a"
	states   []string
}

type config = feed.Config[string]

func run(t *testing.T, cfg config, usual behaviour, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{
			t: t, start: time.Now(), usual: usual,
			special: map[string]behaviour{}, streamed: map[string]bool{}, seen: map[string][]time.Duration{},
		}
		var err error
		if r.Poller, err = feed.New(r.wire(cfg)); err != nil {
			t.Fatal(err)
		}
		go r.Run(t.Context())
		synctest.Wait()
		test(r)
	})
}

func (r *rig) wire(cfg config) config {
	cfg.Logger = slog.New(logSpy{Handler: slog.DiscardHandler, rig: r})
	cfg.Fetch = func(ctx context.Context, key string) (string, error) {
		r.note("fetch " + key)
		r.mu.Lock()
		behave, ok := r.special[key]
		if !ok {
			behave = r.usual
		}
		r.mu.Unlock()
		return key, behave(ctx)
	}
	if cfg.Deliver == nil {
		cfg.Deliver = func(_ context.Context, key, _ string) error { r.note("deliver " + key); return nil }
	}
	if cfg.Withdraw == nil {
		cfg.Withdraw = func(_ context.Context, key string) error { r.note("withdraw " + key); return nil }
	}
	cfg.OnRefused = func(key string, _ error) { r.note("refused " + key) }
	cfg.Streamed = func(key string) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.streamed[key]
	}
	cfg.OnState = func(s feed.Status) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.states = append(r.states, fmt.Sprint(s.State, " ", time.Since(r.start)))
	}
	return cfg
}

type logSpy struct {
	slog.Handler
	rig *rig
}

func (logSpy) Enabled(context.Context, slog.Level) bool { return true }

func (l logSpy) Handle(_ context.Context, record slog.Record) error {
	l.rig.note("log " + record.Level.String())
	return nil
}

func (r *rig) note(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen[what] = append(r.seen[what], time.Since(r.start))
}

// set changes how the given keys answer, or all others if none is given.
func (r *rig) set(b behaviour, keys ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(keys) == 0 {
		r.usual = b
	}
	for _, key := range keys {
		r.special[key] = b
	}
}

func (r *rig) stream(on bool, keys ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range keys {
		r.streamed[key] = on
	}
}

// until advances fake time to the given second of the run.
func (r *rig) until(second float64) {
	time.Sleep(time.Until(r.start.Add(time.Duration(second * float64(time.Second)))))
	synctest.Wait()
}

func (r *rig) times(what string) (seconds []float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, at := range r.seen[what] {
		seconds = append(seconds, at.Seconds())
	}
	return seconds
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Errorf("at %v, %s: got %+v, want %+v", time.Since(r.start), what, got, want)
	}
}

func (r *rig) want(what string, seconds ...float64) {
	r.t.Helper()
	r.equal(what, r.times(what), seconds)
}

func (r *rig) wantStates(states ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.equal("states", r.states, states)
}

func (r *rig) wantCoverage(covered int, notCovered, refused []string) {
	r.t.Helper()
	r.equal("coverage", r.Coverage(), feed.Coverage{Covered: covered, NotCovered: notCovered, Refused: refused})
	r.equal("counts", r.Counts(), feed.Counts{Covered: covered, NotCovered: len(notCovered), Refused: len(refused)})
}

func bulk() config { return config{Interval: 10 * time.Second} }

func perKey(keys ...string) config {
	return config{Interval: 10 * time.Second, PerKey: true, Keys: keys}
}

func numbered(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint("k", i)
	}
	return keys
}

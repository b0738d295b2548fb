package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/loadtest/internal/target"
)

const (
	warmUp = time.Second
	// ageSpan is the end of the run, over which a slow reader's age is taken.
	ageSpan = 5 * time.Second
)

// A run is one mix on one server.
type run struct {
	*session
	mix      Mix
	observer Observer
	result   Result

	slow, stuck []*reader
	slowTally   *tally
	slowCut     atomic.Bool

	listening sync.WaitGroup // the healthy readers
	hangingUp atomic.Bool    // the end of their sockets is expected
}

// Run drives the server with a mix that has passed Check. What goes wrong on the
// way, the end of ctx included, is the result's Fault.
func Run(ctx context.Context, server *target.Server, mix Mix, observer Observer) Result {
	ctx, s := newSession(ctx, server, mix)
	defer s.close()
	s.narrate(ctx, observer.Progress)
	r := &run{session: s, mix: mix, observer: observer, slowTally: newTally()}
	r.result.Figures = map[Figure]float64{}
	if err := r.perform(ctx); err != nil {
		return Result{Fault: server.Explain(cmp.Or(context.Cause(ctx), err)).Error()}
	}
	return r.result
}

func (r *run) perform(ctx context.Context) error {
	if err := r.cast(); err != nil {
		return err
	}
	idle := target.UsageOf(r.server.PID)
	if err := r.connect(ctx); err != nil {
		return err
	}
	// A slow reader would carry a warm-up's backlog into the measurement.
	if r.mix.Slow == 0 || r.mix.Reconnect {
		r.enter("warming up")
		if err := r.publishAndDrain(ctx, min(warmUp, r.mix.Duration)); err != nil {
			return err
		}
	}
	if err := r.measure(ctx); err != nil {
		return err
	}
	if used := target.UsageOf(r.server.PID); used.Resident > 0 {
		r.result.Figures[SocketMemory] = float64(used.Resident-idle.Resident) / float64(r.clients)
		r.result.Figures[PeakMemory] = float64(used.PeakResident)
	}
	return context.Cause(ctx)
}

// cast makes the topics, the readers and the credit.
func (r *run) cast() error {
	mix := r.mix
	for i := range mix.Topics {
		r.topics = append(r.topics, topic{name: r.server.Prefix + strconv.Itoa(i)})
	}
	for i := range mix.Sockets + mix.Slow + mix.Stuck {
		reader, err := r.newReader(i*mix.PerSocket, mix.PerSocket)
		switch {
		case err != nil:
			return err
		case i < mix.Sockets:
			r.addHealthy(reader)
		case i < mix.Sockets+mix.Slow:
			reader.tally = r.slowTally
			r.slow = append(r.slow, reader)
		default:
			r.stuck = append(r.stuck, reader)
		}
	}
	limit := int64(mix.InFlight) * int64(mix.Sockets*mix.PerSocket) / int64(mix.Topics)
	// Topics are dealt out from the first, so none has more readers.
	r.credit = newCredit(limit, int64(mix.Batch)*int64(r.topics[0].readers))
	return nil
}

func (r *run) connect(ctx context.Context) error {
	if err := r.joinHealthy(ctx); err != nil {
		return err
	}
	if err := r.connectAll(ctx, append(r.slow, r.stuck...), func(*reader) {}); err != nil {
		return err
	}
	return r.connectPublishers(ctx, r.mix.Publishers, r.mix.Batch, r.mix.HTTP)
}

func (r *run) joinHealthy(ctx context.Context) error {
	start := time.Now()
	err := r.connectAll(ctx, r.healthy, func(reader *reader) {
		r.listening.Add(1)
		r.spawn("a healthy reader", func() error {
			defer r.listening.Done()
			if err := reader.listenUntil(time.Time{}); !r.hangingUp.Load() {
				return err
			}
			return nil
		})
	})
	r.result.Figures[JoinTime] = time.Since(start).Seconds()
	return err
}

func (r *run) publishAndDrain(ctx context.Context, duration time.Duration) error {
	if err := r.publishFor(ctx, duration, r.mix.Rate); err != nil {
		return err
	}
	return r.drain(ctx, r.healthy, patience)
}

// measure starts and ends with nothing undelivered, so the CPU time between its
// marks is that of exactly the deliveries it counts.
func (r *run) measure(ctx context.Context) error {
	take(r.tallies...)
	runtime.GC() // now, rather than in the middle
	r.enter("measuring")
	if r.observer.Measuring != nil {
		defer r.observer.Measuring()()
	}
	stage, judge := r.deliver, r.judgeDelivery
	if r.mix.Reconnect {
		stage, judge = r.reconnect, r.judgeCost
	}
	start := r.mark()
	if err := stage(ctx); err != nil {
		return err
	}
	judge(start, r.mark(), take(r.tallies...))
	return nil
}

func (r *run) deliver(ctx context.Context) error {
	for _, reader := range r.slow {
		reader.timedFrom = r.now() + r.mix.Duration - ageSpan
		r.spawn("a slow reader", func() error { return r.readSlowly(ctx, reader) })
	}
	if err := r.publishFor(ctx, r.mix.Duration, r.mix.Rate); err != nil {
		return err
	}
	r.judgeSlowReaders()
	return r.drain(ctx, r.healthy, patience)
}

func (r *run) readSlowly(ctx context.Context, reader *reader) error {
	err := reader.trickle(ctx, r.mix.SlowRate)
	if errors.As(err, new(wrongError)) {
		return err
	}
	r.slowCut.Store(true)
	return nil
}

// reconnect resets every healthy reader, and times them until each has its snapshot.
func (r *run) reconnect(ctx context.Context) error {
	r.hangingUp.Store(true)
	for _, reader := range r.healthy {
		reader.hangUp()
	}
	r.listening.Wait()
	r.hangingUp.Store(false)
	if err := r.joinHealthy(ctx); err != nil {
		return err
	}
	for _, reader := range r.healthy {
		if missing := reader.missing(); missing > 0 {
			return fmt.Errorf("a snapshot lacked %d keys", missing)
		}
	}
	return nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spillway-gateway/spillway/loadtest/internal/load"
	"github.com/spillway-gateway/spillway/loadtest/internal/report"
	"github.com/spillway-gateway/spillway/loadtest/internal/target"
)

// benchFlags are common to run and compare.
type benchFlags struct {
	Out   string   `type:"path" default:"loadtest-results" private:"" help:"The directory for results.md, results.json and results.svg."`
	Perf  bool     `help:"Record each server with perf while it is measured, into the same directory."`
	NoPin bool     `help:"Do not pin the server to one core and the load to the others."`
	Quiet bool     `short:"q" private:"" help:"Show each run's result, and no progress."`
	Mix   load.Mix `embed:"" group:"The mix (each flag changes the chosen workloads)"`
}

// A starter provides a fresh server for one run.
type starter func(ctx context.Context, name string, needs target.Needs) (*target.Server, error)

// A bench runs workloads on servers and reports on them.
type bench struct {
	benchFlags
	console
	workloads []load.Workload
	servers   []string
	runs      int

	cpus   []int // nil when nothing is pinned
	report report.Report
}

// perform does every run and writes the reports, even of an interrupted test.
// A fault of the gateway is an error; one of a peer is only a result.
func (b *bench) perform(ctx context.Context, start starter) error {
	if b.runs < 1 {
		return errors.New("--runs must be at least 1")
	}
	if err := os.MkdirAll(b.Out, 0o750); err != nil {
		return err
	}
	if cpus := target.CPUs(); len(cpus) > 1 && !b.NoPin {
		b.cpus = cpus
		defer func() { _ = target.Confine(cpus) }()
	}
	b.report = report.Report{Command: b.command, Started: time.Now(), Machine: target.Machine(), Pinned: b.cpus != nil}
	err := b.runAll(ctx, start)
	if len(b.report.Rows) == 0 {
		return cmp.Or(err, errors.New("none of those servers can run those workloads"))
	}
	return errors.Join(err, writeResults(b.console, b.Out, &b.report))
}

// A turn is one run of a workload on a server.
type turn struct {
	workload load.Workload
	server   string
	round    int
}

// plan goes through every workload and server before it repeats any, so that a
// change in the machine's speed falls on all of them.
func (b *bench) plan() (turns []turn) {
	for round := 1; round <= b.runs; round++ {
		for _, workload := range b.workloads {
			for _, server := range b.servers {
				if workload.Suits(server) && (round == 1 || !workload.Once) {
					turns = append(turns, turn{workload, server, round})
				}
			}
		}
	}
	return turns
}

func (b *bench) runAll(ctx context.Context, start starter) (failure error) {
	turns := b.plan()
	for i, t := range turns {
		result, err := b.runOne(ctx, start, t, fmt.Sprintf("[%d/%d] %s on %s", i+1, len(turns), t.workload.Name, t.server))
		if err != nil {
			return err
		}
		b.report.Add(t.workload, t.server, result)
		if result.Fault != "" && t.server == target.Gateway {
			failure = fmt.Errorf("%s failed on the gateway: %s", t.workload.Name, result.Fault)
		}
	}
	return failure
}

func (b *bench) runOne(ctx context.Context, start starter, t turn, title string) (load.Result, error) {
	workload := t.workload
	needs := workload.Needs()
	if own := b.cpus; own != nil {
		if !workload.AllCores {
			needs.CPUs, own = own[:1], own[1:]
		}
		if err := target.Confine(own); err != nil {
			return load.Result{}, fmt.Errorf("pinning (--no-pin does without): %w", err)
		}
	}
	server, err := start(ctx, t.server, needs)
	if err != nil && t.server == target.Before && ctx.Err() == nil {
		b.logf("%s: %v\n", title, err) // an older build may lack a setting
		return load.Result{Fault: err.Error()}, nil
	} else if err != nil {
		return load.Result{}, err
	}
	defer server.Stop()

	var observer load.Observer
	if !b.Quiet {
		b.logf("%s: pid %d at %s\n", title, server.PID, server.URL.Host)
		observer.Progress = func(p load.Progress) {
			b.logf("  %s, %.0f s: %d readers joined, %d deliveries\n", p.Stage, p.Elapsed.Seconds(), p.Joined, p.Deliveries)
		}
	}
	if b.Perf {
		file := filepath.Join(b.Out, fmt.Sprintf("%s-%s-%d.perf", workload.Name, t.server, t.round))
		observer.Measuring = func() func() { return b.record(ctx, server.PID, file) }
	}
	result := load.Run(ctx, server, workload.Mix, observer)
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	b.logf("%s: %s\n", title, report.Line(workload, result))
	return result, nil
}

// record profiles a process until stop is called. A run is worth finishing
// without its profile, so failures are only logged.
func (b *bench) record(ctx context.Context, pid int, file string) (stop func()) {
	// Without these two, perf spends seconds on build IDs and BPF programs.
	perf := exec.CommandContext(ctx, "perf", "record", "-g", "--no-buildid-cache", "--no-bpf-event", "-p", strconv.Itoa(pid), "-o", file)
	perf.Stderr = b.log
	if err := perf.Start(); err != nil {
		b.logf("no profile: %v\n", err)
		return func() {}
	}
	return func() {
		_ = perf.Process.Signal(os.Interrupt)
		_ = perf.Wait() // it has said what went wrong, if anything did
	}
}

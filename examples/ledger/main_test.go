package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// wantOutput runs the ledger until it has printed the given lines.
func wantOutput(t *testing.T, url, journal string, lines ...string) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	go func() { out.CloseWithError(run(ctx, url, journal, out)) }()
	scanner := bufio.NewScanner(printed)
	for _, line := range lines {
		if !scanner.Scan() || scanner.Text() != line {
			t.Errorf("got %q (%v), want %q", scanner.Text(), scanner.Err(), line)
			break
		}
	}
	for stop(); scanner.Scan(); {
		t.Errorf("it also printed %q", scanner.Text())
	}
}

func TestAPaymentThatArrivesTwiceIsAppliedOnce(t *testing.T) {
	config, err := os.ReadFile("gateway.yaml")
	if err != nil {
		t.Fatal(err)
	}
	gateway := harness.Start(t, fmt.Sprintf("%s\nstore: {data_dir: %q}", config, t.TempDir()))
	journal := filepath.Join(t.TempDir(), "ledger.jsonl")
	gateway.Publish("payments", payment{"p1", "ann", 500}, "noise", payment{"p2", "ann", -120})
	wantOutput(t, gateway.URL, journal, "p1 leaves ann with 500", "event 2 is no payment", "p2 leaves ann with 380")

	gateway.Restart()
	gateway.Publish("payments", payment{"p3", "bob", 7})
	wantOutput(t, gateway.URL, journal, "p3 leaves bob with 7")

	// This is the worst that a crash can do: all acks are lost, and a line is cut short.
	if err := gateway.Do(http.MethodDelete, "/v1/consumers/payments/ledger", nil, nil); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(journal); err != nil || os.Truncate(journal, info.Size()-5) != nil {
		t.Fatal("the journal could not be cut")
	}
	gateway.Publish("payments", payment{"p4", "ann", 1})
	wantOutput(t, gateway.URL, journal,
		"p1 was applied before", "event 2 is no payment", "p2 was applied before", "p3 leaves bob with 7", "p4 leaves ann with 381")
}

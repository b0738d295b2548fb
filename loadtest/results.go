package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spillway-gateway/spillway/loadtest/internal/load"
	"github.com/spillway-gateway/spillway/loadtest/internal/report"
)

type reportCommand struct {
	Results   string   `arg:"" type:"existingfile" help:"The results.json of an earlier test."`
	Workloads []string `arg:"" help:"The workloads or groups to keep."`
	Out       string   `type:"path" required:"" help:"The directory for results.md, results.json and results.svg."`
}

// Run runs the command.
func (r *reportCommand) Run(c console) error {
	kept, err := choose(r.Workloads, load.Mix{})
	if err != nil {
		return err
	}
	encoded, err := os.ReadFile(r.Results)
	if err != nil {
		return err
	}
	var results report.Report
	if err := json.Unmarshal(encoded, &results); err != nil {
		return fmt.Errorf("%s is not a load test's results.json: %w", r.Results, err)
	}
	results.Rows = slices.DeleteFunc(results.Rows, func(row *report.Row) bool { return row == nil || indexOf(kept, row.Name) < 0 })
	if len(results.Rows) == 0 {
		return fmt.Errorf("%s holds none of those workloads", r.Results)
	}
	if err := os.MkdirAll(r.Out, 0o750); err != nil {
		return err
	}
	return writeResults(c, r.Out, &results)
}

// writeResults prints the table, and saves it in dir with the JSON and the chart.
func writeResults(c console, dir string, results *report.Report) error {
	table := results.Table()
	c.printf("\n%s", table)
	var chart bytes.Buffer
	if err := results.WriteChart(&chart); err != nil {
		return err
	}
	c.logf("\nwriting results.md, results.json and results.svg in %s\n", dir)
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(table), 0o600),
		os.WriteFile(filepath.Join(dir, "results.svg"), chart.Bytes(), 0o600),
		writeJSON(filepath.Join(dir, "results.json"), results))
}

func writeJSON(path string, value any) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(encoded, '\n'), 0o600)
}

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

type payment struct {
	ID      string `json:"id"`
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

// A journal stands in for a database. One line holds both a payment's effect and
// the fact that it was applied, as one transaction would.
type journal struct {
	file     *os.File
	applied  map[string]bool
	balances map[string]int64
}

func openJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	j := &journal{file, map[string]bool{}, map[string]int64{}}
	if err := j.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return j, nil
}

func (j *journal) load() error {
	text, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	// A line that a crash cut short was never acked, so it will come again.
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	for line := range bytes.Lines(text) {
		var p payment
		if err := json.Unmarshal(line, &p); err != nil {
			return err
		}
		j.apply(p)
	}
	return errors.Join(j.file.Truncate(int64(len(text))), j.file.Sync())
}

func (j *journal) record(p payment) error {
	if err := errors.Join(json.NewEncoder(j.file).Encode(p), j.file.Sync()); err != nil {
		return err
	}
	j.apply(p)
	return nil
}

func (j *journal) apply(p payment) {
	j.applied[p.ID] = true
	j.balances[p.Account] += p.Cents
}

func (j *journal) close() { _ = j.file.Close() } // every line has been synced

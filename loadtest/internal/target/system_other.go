//go:build !linux

package target

import (
	"errors"
	"os/exec"
	"time"
)

// UsageOf returns zero: usage is read only on Linux.
func UsageOf(int) Usage { return Usage{} }

// IdleTime fails: it is read only on Linux.
func IdleTime([]int) (time.Duration, error) { return 0, errors.ErrUnsupported }

// CPUs returns nil: processes are pinned only on Linux.
func CPUs() []int { return nil }

// Confine fails: processes are pinned only on Linux.
func Confine([]int) error { return errors.ErrUnsupported }

func startOn(process *exec.Cmd, _ []int) error { return process.Start() }

func processorName() string { return "" }

//go:build unix

package server

import (
	"math"
	"syscall"
)

// descriptorLimit is the soft limit, which Go raised to the hard one at the start.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

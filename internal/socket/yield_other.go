//go:build !linux

package socket

// Yield does nothing here: publishes wait for a free core or the end of a sweep.
func Yield() {}

//go:build !linux

package ws

// Vanish does nothing here, where a socket cannot filter its packets. One that
// is no longer read is silent all the same, though its kernel still sends ACKs.
func (c *Conn) Vanish() error { return nil }

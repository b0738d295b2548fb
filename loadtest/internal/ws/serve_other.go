//go:build !unix

package ws

// Serve gives r all that arrives, until r or the socket fails.
func (c *Conn) Serve(r Receiver) error { return c.serveStream(r) }

//go:build !unix

package ws

func (c *Conn) serveTCP(r Receiver) error { return c.serveStream(r) }

//go:build !linux

package ws

func (c *Conn) serveTCP(r Receiver) error { return c.serveStream(r) }

func (c *Conn) writeTCP(data []byte) error {
	_, err := c.tcp.Write(data)
	return err
}

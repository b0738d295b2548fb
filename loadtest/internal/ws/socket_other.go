//go:build !linux

package ws

import "net"

type socket struct{ *net.TCPConn }

func (c *Conn) serve(r Receiver) error {
	const tlsRecord = 16 << 10
	for {
		if err := c.ReadOnce(r, tlsRecord); err != nil {
			return err
		}
	}
}

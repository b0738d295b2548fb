package session

import (
	"cmp"
	"time"
)

// Limits bound connections. A zero field takes the default named beside it.
type Limits struct {
	Connections  int // 100,000
	MessageBytes int // 16 MiB
	// MessageRate bounds one socket's messages in a second: 10,000. Accepted
	// publishes and acks that free something are paced instead, and do not count.
	MessageRate  int
	AuthTimeout  time.Duration // to authenticate or subscribe to a public topic: 10 s
	WriteTimeout time.Duration // without any progress: 30 s
	PingInterval time.Duration // of silence before a ping, or a heartbeat: 25 s
	PingTimeout  time.Duration // 30 s
}

// WithDefaults returns l with every default filled in.
func (l Limits) WithDefaults() Limits {
	l.Connections = cmp.Or(l.Connections, 100_000)
	l.MessageBytes = cmp.Or(l.MessageBytes, 16<<20)
	l.MessageRate = cmp.Or(l.MessageRate, 10_000)
	l.AuthTimeout = cmp.Or(l.AuthTimeout, 10*time.Second)
	l.WriteTimeout = cmp.Or(l.WriteTimeout, 30*time.Second)
	l.PingInterval = cmp.Or(l.PingInterval, 25*time.Second)
	l.PingTimeout = cmp.Or(l.PingTimeout, 30*time.Second)
	return l
}

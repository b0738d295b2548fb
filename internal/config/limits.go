package config

import (
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/socket"
)

// Limits gathers the limits of each part of the gateway.
type Limits struct {
	Hub    hub.Limits
	Socket socket.Limits
}

func (l *Limits) settings() section {
	return section{
		"topics":          count(&l.Hub.Topics),
		"keys":            count(&l.Hub.Keys),
		"deletes":         count(&l.Hub.Deletes),
		"held_publishers": count(&l.Hub.HeldPublishers),
		"event_bytes":     size(&l.Hub.EventBytes),
		"subscriptions":   count(&l.Hub.Subscriptions),
		"queue_bytes":     size(&l.Hub.QueueBytes),
		"retained_bytes":  size(&l.Hub.RetainedBytes),

		"connections":   count(&l.Socket.Connections),
		"message_bytes": size(&l.Socket.MessageBytes),
		"message_rate":  count(&l.Socket.MessageRate),
		"auth_timeout":  duration(&l.Socket.AuthTimeout),
		"write_timeout": duration(&l.Socket.WriteTimeout),
		"ping_interval": duration(&l.Socket.PingInterval),
		"ping_timeout":  duration(&l.Socket.PingTimeout),
	}
}

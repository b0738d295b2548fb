package session

import (
	"cmp"
	"slices"

	"github.com/spillway-gateway/spillway/hub"
)

// Status describes a connection to an operator.
type Status struct {
	ID            string                   `json:"id"`
	Transport     string                   `json:"transport"`
	Remote        string                   `json:"remote"`
	Subject       string                   `json:"subject"`
	ConnectedAt   int64                    `json:"connected_at"`
	QueueBytes    int64                    `json:"queue_bytes"`
	LagMS         int64                    `json:"lag_ms"`
	Subscriptions []hub.SubscriptionStatus `json:"subscriptions"`
}

// Connections returns how many connections a subject has open, or everybody for
// "", and up to limit of them: the slowest first, and otherwise the oldest.
func (r *Registry) Connections(limit int, subject string) (total int, slowest []Status) {
	sessions := r.openOf(subject)
	slices.SortFunc(sessions, func(a, b *Session) int { return cmp.Compare(a.number, b.number) })
	slowest = make([]Status, len(sessions))
	for i, s := range sessions {
		slowest[i] = s.status()
	}
	slices.SortStableFunc(slowest, func(a, b Status) int { return cmp.Compare(b.LagMS, a.LagMS) })
	return len(sessions), slowest[:min(limit, len(sessions))]
}

func (s *Session) status() Status {
	status := Status{
		ID:          s.id(),
		Transport:   "sse",
		Remote:      s.client.remote,
		Subject:     s.Subject(),
		ConnectedAt: started.Add(s.openedAt).UnixMilli(),
	}
	if s.duplex != nil {
		status.Transport = "websocket"
	}
	status.Subscriptions, status.QueueBytes = s.Hub.Status()
	for _, subscription := range status.Subscriptions {
		status.LagMS = max(status.LagMS, subscription.LagMS)
	}
	return status
}

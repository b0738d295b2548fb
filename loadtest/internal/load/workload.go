// Package load drives one server with one workload, checks everything that its
// readers receive, and measures what it cost.
package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/internal/event"
	"github.com/spillway-gateway/spillway/loadtest/internal/target"
)

// A Workload is a mix of readers and publishers, and the figures that judge it.
type Workload struct {
	Name  string `json:"name"`
	About string `json:"about"`
	Mix
	Figures []Figure `json:"figures"`
	// Baseline names the workload that the gateway's figures are set beside.
	Baseline string `json:"baseline,omitempty"`
	// GatewayOnly leaves out peers, which lack the feature or a bound on their memory.
	GatewayOnly bool `json:"gateway_only,omitempty"`
	// Once is set where one long run stands in for several.
	Once bool `json:"once,omitempty"`
}

// A Mix says who reads and who publishes. Its tags make it a set of flags.
type Mix struct {
	Sockets   int             `json:"sockets" help:"Readers that keep up."`
	Topics    int             `json:"topics" help:"Topics, dealt out to the sockets in turn."`
	PerSocket int             `json:"topics_per_socket" name:"topics-per-socket" help:"Topics that each socket reads."`
	Policy    ackproto.Policy `json:"policy" help:"The topics' policy: disconnect, latest or wait."`
	Durable   bool            `json:"durable" help:"Store the topics on disk."`
	Keys      int             `json:"keys" help:"Keys that each topic's events cycle through."`
	Size      int             `json:"size" help:"Bytes of data in an event, at least 32."`

	Batch      int  `json:"batch" help:"Events in a request."`
	Rate       int  `json:"rate" help:"Events a second in all. Without it, as many as --in-flight allows."`
	InFlight   int  `json:"in_flight" help:"Most events published and not yet delivered."`
	Publishers int  `json:"publishers" help:"Publishing connections. Each has topics of its own."`
	HTTP       bool `json:"http" name:"http" help:"Publish over HTTP instead of a WebSocket."`

	Slow     int `json:"slow" help:"Further readers that read slowly."`
	SlowRate int `json:"slow_rate" help:"Bytes a second that a slow reader reads."`
	Stuck    int `json:"stuck" help:"Further readers that never read."`

	Reconnect bool `json:"reconnect" help:"Publish for up to a second, then reset every reader and measure their return."`
	TLS       bool `json:"tls" name:"tls" help:"Use TLS."`
	Tokens    bool `json:"tokens" help:"Give each socket a JWT of its own."`
	AllCores  bool `json:"all_cores" help:"Let the server and the load share every core."`

	Duration time.Duration `json:"duration_ns" help:"How long to publish and measure."`
}

// Over returns m, with base's value for each field that m leaves at zero.
func (m Mix) Over(base Mix) Mix {
	if m.InFlight > 0 {
		base.Rate = 0 // the two are different ways to pace
	}
	return Mix{
		Sockets: cmp.Or(m.Sockets, base.Sockets), Topics: cmp.Or(m.Topics, base.Topics),
		PerSocket: cmp.Or(m.PerSocket, base.PerSocket), Policy: cmp.Or(m.Policy, base.Policy),
		Keys: cmp.Or(m.Keys, base.Keys), Size: cmp.Or(m.Size, base.Size),
		Batch: cmp.Or(m.Batch, base.Batch), Rate: cmp.Or(m.Rate, base.Rate),
		InFlight: cmp.Or(m.InFlight, base.InFlight), Publishers: cmp.Or(m.Publishers, base.Publishers),
		Slow: cmp.Or(m.Slow, base.Slow), SlowRate: cmp.Or(m.SlowRate, base.SlowRate),
		Stuck: cmp.Or(m.Stuck, base.Stuck), Duration: cmp.Or(m.Duration, base.Duration),
		HTTP: m.HTTP || base.HTTP, Reconnect: m.Reconnect || base.Reconnect, TLS: m.TLS || base.TLS,
		Tokens: m.Tokens || base.Tokens, Durable: m.Durable || base.Durable, AllCores: m.AllCores || base.AllCores,
	}
}

// Check explains what is wrong with a mix, in terms of its flags.
func (m Mix) Check() error {
	switch {
	case min(m.Sockets, m.Topics, m.PerSocket, m.Batch, m.Publishers, m.SlowRate) < 1 || m.Duration <= 0 ||
		min(m.Keys, m.Rate, m.InFlight, m.Slow, m.Stuck) < 0:
		return errors.New("counts, rates and durations must be positive")
	case m.Policy != ackproto.Disconnect && m.Policy != ackproto.Latest && m.Policy != ackproto.Wait:
		return fmt.Errorf("--policy must be disconnect, latest or wait, not %q", m.Policy)
	case m.Size < event.MinSize:
		return fmt.Errorf("--size must be at least %d, to hold an event's topic, time and number", event.MinSize)
	case m.Topics > event.MaxTopics:
		return fmt.Errorf("--topics must be at most %d", event.MaxTopics)
	case max(m.PerSocket, m.Publishers) > m.Topics:
		return fmt.Errorf("--topics-per-socket and --publishers must be at most --topics (%d)", m.Topics)
	case m.Topics > m.Sockets*m.PerSocket:
		return fmt.Errorf("every topic needs a reader to check it, so --topics (%d) must be at most --sockets times --topics-per-socket (%d)",
			m.Topics, m.Sockets*m.PerSocket)
	case m.Rate == 0 && m.InFlight < m.Batch:
		return fmt.Errorf("--in-flight (%d) must be at least --batch (%d)", m.InFlight, m.Batch)
	case m.Reconnect && m.Policy != ackproto.Latest:
		return errors.New("--reconnect needs --policy latest, whose snapshot it times")
	}
	return nil
}

// Needs returns what the mix asks of a server.
func (m Mix) Needs() target.Needs {
	needs := target.Needs{TLS: m.TLS, Tokens: m.Tokens}
	if m.Policy != ackproto.Disconnect || m.Durable {
		needs.Rules = []target.Rule{{Match: "*", Policy: m.Policy, Durable: m.Durable}}
	}
	return needs
}

// With returns the workload after a user's changes, with the figures they call for.
func (w Workload) With(changes Mix) Workload {
	changed := w
	changed.Mix = changes.Over(w.Mix)
	changes.Duration = 0 // no description mentions it
	if changes.Over(w.Mix) != w.Mix && w.Name != Custom.Name {
		changed.About = "changed by flags"
	}
	if changed.Slow > 0 && !slices.Contains(w.Figures, SlowAge) {
		changed.Figures = append(slices.Clip(changed.Figures), SlowAge)
	}
	if changed.Reconnect && !slices.Contains(w.Figures, JoinTime) {
		changed.Figures = append(slices.Clip(changed.Figures), JoinTime)
	}
	return changed
}

// Suits reports whether the named server can run the workload.
func (w Workload) Suits(server string) bool {
	switch {
	case w.GatewayOnly || w.Reconnect || w.Durable:
		return server == target.Gateway
	case w.HTTP && !target.TakesPosts(server):
		return false
	}
	return !w.Tokens || target.TakesTokens(server)
}

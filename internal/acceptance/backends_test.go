package acceptance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/jetstream/natstest"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A backend is where a gateway keeps its topics. No policy may depend on it.
type backend struct {
	name             string
	durable, cluster bool
}

var backends = []backend{{name: "memory"}, {name: "durable", durable: true}, {name: "cluster", cluster: true}}

func onEachBackend(t *testing.T, test func(*testing.T, backend)) {
	t.Parallel()
	for _, b := range backends {
		t.Run(b.name, func(t *testing.T) { test(t, b) })
	}
}

// start starts a gateway whose topics all follow a rule, given as its settings.
func (b backend) start(t *testing.T, rule string) *harness.Gateway {
	t.Helper()
	return harness.Start(t, b.config(t, rule))
}

func (b backend) config(t *testing.T, rule string) string {
	t.Helper()
	config := fmt.Sprintf("drain: 20s\ntopics: [{match: '*', durable: %v, %s}]\n", b.durable, rule)
	if b.cluster {
		config += fmt.Sprintf("store: {nats: {url: %q}}\n", natstest.Start(t, 1).URL)
	}
	return config
}

type causes = map[ackproto.Cause]int

func wantDisconnects(t *testing.T, gateway *harness.Gateway, want causes) {
	t.Helper()
	if got := gateway.Disconnects(); !maps.Equal(got, want) {
		t.Errorf("the gateway counted the disconnects %v, want %v", got, want)
	}
}

// wantData compares events with their data, separated by spaces.
func wantData(t *testing.T, events []ackproto.Event, want string) {
	t.Helper()
	if got := harness.Data(events...); !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("received %v, want [%s]", got, want)
	}
}

func wantClose(t *testing.T, socket *harness.Socket, cause ackproto.Cause, detail string) {
	t.Helper()
	end, _ := socket.Closed()
	if end.Code != cause.CloseCode() || !strings.HasPrefix(end.Reason, string(cause)) || !strings.Contains(end.Reason, detail) {
		t.Errorf("closed with %d %q, want %d, %s and %q", end.Code, end.Reason, cause.CloseCode(), cause, detail)
	}
}

func wantRefusal(t *testing.T, err error, code ackproto.Code, detail string) {
	t.Helper()
	if refusal, ok := errors.AsType[*ackproto.Error](err); !ok || refusal.Code != code || !strings.Contains(refusal.Message, detail) {
		t.Errorf("got %v, want %s and %q", err, code, detail)
	}
}

// nextRefusal returns the error message that must come next.
func nextRefusal(socket *harness.Socket) error {
	message := socket.Expect(ackproto.OpError)
	return &ackproto.Error{Code: message.Code, Message: message.Message}
}

func publishMessage(id int, data string) string {
	return fmt.Sprintf(`{"op":"publish","id":%d,"topic":"t","events":[{"data":%s}]}`, id, data)
}

// publishInBackground returns a channel for the outcome of a publish that may be held.
func publishInBackground(gateway *harness.Gateway, values ...any) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := gateway.TryPublish("t", values...)
		outcome <- err
	}()
	return outcome
}

func require(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

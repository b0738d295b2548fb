package harness_test

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A failureRecorder keeps a fatal failure from its test.
type failureRecorder struct {
	testing.TB
	failure string
}

func (r *failureRecorder) Fatal(args ...any) {
	r.failure = fmt.Sprint(args...)
	runtime.Goexit()
}

func (r *failureRecorder) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }

func failureOf(t *testing.T, config harness.Config, steps func(*harness.Gateway)) string {
	recorder := &failureRecorder{TB: t}
	var running sync.WaitGroup
	running.Go(func() { steps(config.Start(recorder)) })
	running.Wait()
	return recorder.failure
}

// A harness that let any of these pass would make every test built on it worthless.
func TestAStepThatCannotBeDoneFailsTheTest(t *testing.T) {
	for want, steps := range map[string]func(*harness.Gateway){
		"no metric":      func(g *harness.Gateway) { g.Metric("gateway_disconnects_total", "cause=misspelled") },
		"want 1":         func(g *harness.Gateway) { g.AwaitMetric(1, "gateway_connections") },
		"for a miracle":  func(g *harness.Gateway) { g.Await("a miracle", func() bool { return false }) },
		"no message":     func(g *harness.Gateway) { g.Subscribe("t").Next() },
		"expected a clo": func(g *harness.Gateway) { g.Subscribe("t").Closed() },
		"bad_request":    func(g *harness.Gateway) { g.Publish("t") },
		`"op":"gap"`:     func(g *harness.Gateway) { g.Resume("t", ackproto.Position{Epoch: "old", Seq: 1}).Next() },
		"got the event 2": func(g *harness.Gateway) {
			reader := g.Subscribe("t")
			g.Publish("t", 1, 2)
			reader.Next()
			reader.Gap()
		},
		"got that of other": func(g *harness.Gateway) {
			reader := g.Subscribe("t")
			reader.Subscribe(ackproto.ClientMessage{Topic: "other"})
			g.Publish("other", 1)
			reader.Next()
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if got := failureOf(t, harness.Config{Patience: 2 * time.Second}, steps); !strings.Contains(got, want) {
				t.Errorf("the failure is %q", got)
			}
		})
	}
}

func TestABadConfigNamesItsLine(t *testing.T) {
	if got := failureOf(t, harness.Config{YAML: "\ntopics: [{match: t, policy: hurry}]"}, nil); !strings.Contains(got, "line 2") {
		t.Errorf("the failure is %q", got)
	}
}

func TestABarrierKeepsWhatArrivesMeanwhile(t *testing.T) {
	gateway := harness.Start(t, "")
	socket := gateway.Connect()
	socket.Send(`{"op":"publish","id":7,"topic":"t","events":[{"data":1}]}`)
	socket.Barrier()
	if head, receipt := gateway.Topic("t").Seq, socket.Expect(ackproto.OpPublished); head != 1 || string(receipt.ID) != "7" {
		t.Errorf("the topic has %d events, and the receipt the id %s", head, receipt.ID)
	}
}

func TestARestartKeepsTheURLTheKeyAndDurableTopics(t *testing.T) {
	t.Chdir(t.TempDir())
	gateway := harness.Config{AccessControl: true, YAML: `topics: [{match: t, policy: latest, durable: true}]`}.Start(t)
	gateway.Publish("t", harness.Keyed("a", 1), harness.Keyed("b", 2), harness.Deleted("a"))
	gateway.Restart()
	if state := fmt.Sprint(gateway.State("t")); state != "map[b:2]" {
		t.Errorf("the state is %s", state)
	}
	if err := gateway.Do(http.MethodGet, "/readyz", nil, nil); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("the gateway left %v in the working directory", left)
	}
}

func TestDataIsWrittenAlikeWithAndWithoutAKey(t *testing.T) {
	gateway := harness.Start(t, "")
	reader := gateway.Subscribe("t")
	gateway.Publish("t", "<a&b>", harness.Keyed("k", "<a&b>"))
	if got := fmt.Sprint(harness.Data(reader.Take(2)...)); got != `["<a&b>" "<a&b>"]` {
		t.Errorf("the data is %s", got)
	}
}

func TestAReaderSeesWhatItsViewChanges(t *testing.T) {
	gateway := harness.Start(t, `topics: [{match: t, policy: latest, window: 1}]`)
	gateway.Publish("t", harness.Keyed("a", 1), harness.Keyed("b", 2), harness.Keyed("c", 3))
	reader := gateway.Watch("t", ackproto.View{Keys: []string{"a", "b"}})
	if got := fmt.Sprint(harness.Changes(reader.TakeUntilSynced()...)); got != "map[a:1 b:2]" {
		t.Errorf("the snapshot is %s", got)
	}
	if got := fmt.Sprint(harness.Changes(reader.SetView(`{"keys":["b","c"]}`)...)); got != "map[a:left c:3]" {
		t.Errorf("the difference is %s", got)
	}
	gateway.Publish("t", harness.Deleted("c"))
	if got := fmt.Sprint(harness.Changes(reader.Next())); got != "map[c:deleted]" {
		t.Errorf("the change is %s", got)
	}
}

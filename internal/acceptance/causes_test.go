package acceptance

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestEachWayToEndHasItsOwnCause(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `
topics:
  - {match: small, policy: disconnect, window: 1, queue: 2}
  - {match: impatient, policy: wait, ack_timeout: 50ms}
`)
	full := gateway.Subscribe("small")
	for value := range 4 {
		gateway.Publish("small", value)
	}
	wantClose(t, full.Socket, ackproto.CauseQueueFull, "small")

	mute := gateway.Subscribe("impatient")
	gateway.Publish("impatient", 0)
	wantClose(t, mute.Socket, ackproto.CauseAckTimeout, "impatient")

	kicked := gateway.Connect()
	gateway.Kick(kicked.ID())
	wantClose(t, kicked, ackproto.CauseKicked, "")

	gateway.Subscribe("small").Drop()
	gateway.Subscribe("small").Close()

	gateway.AwaitMetric(0, "gateway_connections")
	want := causes{"queue_full": 1, "ack_timeout": 1, "kicked": 1, "remote_eof": 1, "client_closed": 1}
	wantDisconnects(t, gateway, want)
	gateway.Stop()
	for cause := range want {
		if lines := strings.Count(gateway.Log(), "cause="+string(cause)); lines != 1 {
			t.Errorf("%d lines of the log have the cause %s", lines, cause)
		}
	}
}

// Each round releases an overflow, a kick and, every other time, an EOF together,
// just as an ack timeout is due.
func TestCausesThatRaceAreCountedOnce(t *testing.T) {
	t.Parallel()
	const rounds = 200
	gateway := harness.Start(t, `topics: [{match: t, policy: disconnect, window: 1, queue: 2, ack_timeout: 2ms}]`)
	seen := causes{}
	for round := range rounds {
		reader := gateway.Subscribe("t")
		id := reader.ID()
		gateway.Publish("t", 0, 1)
		racers := []func(){
			func() { _, _ = gateway.TryPublish("t", 2, 3) },
			func() { _ = gateway.Do(http.MethodDelete, "/v1/connections/"+id, nil, nil) }, // not_found if it lost
			reader.Drop,
		}
		drops := round%2 == 0
		if !drops {
			racers = racers[:2]
		}
		var race sync.WaitGroup
		for i := range racers {
			race.Go(racers[(i+round/2)%len(racers)])
		}
		race.Wait()
		if !drops {
			end, _ := reader.Closed()
			seen[ackproto.CauseOf(end.Code)]++
		}
	}

	gateway.AwaitMetric(0, "gateway_connections")
	counted, total := gateway.Disconnects(), 0
	for _, cause := range []ackproto.Cause{"queue_full", "ack_timeout", "kicked", "remote_eof"} {
		if total += counted[cause]; counted[cause] < seen[cause] {
			t.Errorf("%d clients were told %s, but it was counted %d times", seen[cause], cause, counted[cause])
		}
	}
	gateway.Stop()
	if lines := strings.Count(gateway.Log(), "msg=disconnected"); total != rounds || len(counted) > 4 || lines != rounds {
		t.Errorf("%d sockets gave the counts %v and %d lines in the log", rounds, counted, lines)
	}
	t.Logf("the winners: %v", counted)
}

package hub_test

import (
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func TestAFailedDuplicateTakesItsSocketsLaterRequestsWithIt(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Wait, Window: 1, Queue: 1}, hub.Limits{}, func(f *fixture) {
		r := f.join()
		f.publishEach("0", "1")
		first := request("2")
		first.IdempotencyKey = "k"
		outcomes := make(chan hub.Outcome, 3)
		answer := answerTo(outcomes)
		f.connect().Publish(first, answer)
		pass(time.Second)
		reconnected, pipeline := f.connect(), new(hub.Pipeline)
		reconnected.Publish(behind(pipeline, first), answer)
		reconnected.Publish(behind(pipeline, request("3")), answer)
		pass(9 * time.Second)
		r.want("0 1")
		for range 3 {
			f.wantCode((<-outcomes).Err, ackproto.WaitTimeout)
		}
	})
}

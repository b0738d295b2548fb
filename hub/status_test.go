package hub_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func (r *reader) wantLag(lag time.Duration, known bool) {
	r.t.Helper()
	if status, _ := r.Status(); status[0].LagMS != lag.Milliseconds() || status[0].LagKnown != known {
		r.t.Fatalf("got %+v, want %v and known %v", status[0], lag, known)
	}
	synctest.Wait()
}

func TestLagIsTheAgeOfTheOldestUnprocessedEvent(t *testing.T) {
	withHub(t, disconnect, hub.Limits{}, func(f *fixture) {
		healthy, slow := f.joinHealthy(), f.join()
		slow.wantLag(0, true)
		for range 6 {
			f.publish("1")
			pass(time.Second)
		}
		healthy.wantLag(0, false)
		healthy.wantLag(0, true)
		slow.wantLag(0, false)
		slow.wantLag(time.Second, false) // at least
		slow.ack(1)
		slow.wantLag(5*time.Second, true)

		pass(2 * time.Second)
		f.resume(ackproto.Position{}).wantLag(0, false)
	})
}

func TestAReplayLagsByTheAgeOfItsEvents(t *testing.T) {
	withHub(t, tight(ackproto.Disconnect), hub.Limits{}, func(f *fixture) {
		f.publish("1", "2")
		pass(110 * time.Second)
		f.resume(ackproto.Position{}).wantLag(110*time.Second, true)
	})
}

func TestTopicsRatesAddUp(t *testing.T) {
	withHub(t, disconnect, hub.Limits{}, func(f *fixture) {
		for _, name := range numbered("job%d", 240) {
			f.publishTo(name, "1")
			pass(50 * time.Millisecond)
		}
		var sum float64
		for _, status := range f.Topics() {
			sum += status.Rate
		}
		f.wantEqual(math.Round(sum), 20)
	})
}

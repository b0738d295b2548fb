package hub_test

import (
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func TestProgressOnEarlierEventsOfAnotherTopicRestartsTheAckTimeout(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Disconnect}, hub.Limits{}, func(f *fixture) {
		r := f.join()
		r.subscribe("quiet", hub.SubscribeOptions{})
		f.publish(numbered("%d", 60)...)
		f.publishTo("quiet", "1")
		for seq := range uint64(60) {
			pass(time.Second)
			r.ack(seq + 1)
		}
		r.wantStopped()
	})
}

func TestProgressOnLaterEventsOfAnotherTopicDoesNot(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Disconnect}, hub.Limits{}, func(f *fixture) {
		r := f.join()
		r.subscribe("ignored", hub.SubscribeOptions{})
		f.publishTo("ignored", "1")
		for range 45 {
			pass(time.Second)
			r.ack(f.publish("1").Last)
		}
		r.wantStopped(ackproto.CauseAckTimeout)
	})
}

package hub_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

var latest = hub.Rule{Policy: ackproto.Latest}

func TestLatestSkipsTheOldestWaitingEvent(t *testing.T) {
	withHub(t, tight(ackproto.Latest), hub.Limits{}, func(f *fixture) {
		slow := f.join()
		f.publishEach("9", "10", "11", "12")
		slow.want("9 skipped(1) 11 12")
		f.joinHealthy().want("subscribed@4 12 synced")
	})
}

func TestLatestKeepsEachKeysLastValueHoweverSmallTheQueue(t *testing.T) {
	withHub(t, tight(ackproto.Latest), hub.Limits{}, func(f *fixture) {
		slow := f.join()
		f.publishEach("a=0", "b=1", "c=1", "d=1", "b=2", "e=1", "-c", "b=3")
		slow.want("a=0 skipped(3) b=3 -c d=1 e=1")
		f.joinHealthy().want("subscribed@8 a=0 b=3 d=1 e=1 synced")
	})
}

func TestASnapshotSendsValuesAsTheyAreWhenSent(t *testing.T) {
	withHub(t, tight(ackproto.Latest), hub.Limits{}, func(f *fixture) {
		f.publish("a=1", "b=1", "c=1")
		r := f.resume(ackproto.Position{Epoch: "ignored", Seq: 99})
		f.publish("a=2", "b=2", "-c")
		r.want("subscribed@3 a=1 skipped(2) b=2 -c synced a=2")
	})
}

func TestEveryKeyGetsItsTurn(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Latest, Window: 10}, hub.Limits{}, func(f *fixture) {
		slow, seen := f.join(), map[string]bool{}
		for round := range 60 {
			f.publish(numbered(fmt.Sprintf("k%%d=%d", round), 500)...)
			got := eventsIn(slow.take())
			for _, event := range got {
				seen[event.Key] = true
			}
			slow.ack(got[len(got)-1].Seq)
		}
		if len(seen) != 500 {
			f.t.Errorf("the reader saw %d keys of 500", len(seen))
		}
	})
}

func TestAReaderBehindForgottenDeletesIsReset(t *testing.T) {
	withHub(t, tight(ackproto.Latest), hub.Limits{Deletes: 2}, func(f *fixture) {
		f.publish("a=1", "b=1", "c=1", "d=1")
		slow := f.joinHealthy()
		slow.want("subscribed@4 a=1 b=1 c=1 d=1 synced")
		slow.autoAcks = false
		f.publishEach("d=2", "-a", "-b", "-c")
		slow.want("d=2 reset(0) d=2 synced")
	})
}

func TestTheWindowFollowsTheReadersPace(t *testing.T) {
	for _, c := range []struct {
		name                string
		perEvent, roundTrip time.Duration
		atLeast, atMost     int
	}{
		{"slow handler", 200 * time.Millisecond, 0, 1, 2},
		{"100 a second", 10 * time.Millisecond, 0, 8, 12},
		{"fast", time.Microsecond, 0, 4096, 4096},
		{"fast but far away", time.Microsecond, 600 * time.Millisecond, 4096, 4096},
	} {
		t.Run(c.name, func(t *testing.T) {
			withHub(t, latest, hub.Limits{}, func(f *fixture) {
				r := f.join()
				r.SetRoundTrip(c.roundTrip)
				var got []ackproto.Event
				for range 25 {
					f.publish(numbered("k%d=0", 5000)...)
					got = eventsIn(r.take())
					pass(c.roundTrip + time.Duration(len(got))*c.perEvent)
					r.ack(got[len(got)-1].Seq)
				}
				if len(got) < c.atLeast || len(got) > c.atMost {
					f.t.Errorf("the window is %d, want %d to %d", len(got), c.atLeast, c.atMost)
				}
			})
		})
	}
}

func TestIdleTimeIsNotSlowness(t *testing.T) {
	withHub(t, latest, hub.Limits{}, func(f *fixture) {
		r := f.joinHealthy()
		f.publish(numbered("k%d=0", 10_000)...)
		for range 5 {
			pass(time.Minute)
			f.publish("k0=1")
		}
		if status, _ := r.Status(); status[0].Window != 4096 {
			f.t.Errorf("the window is %d", status[0].Window)
		}
	})
}

func TestTTLDeletesPushedKeysButNotAFeeds(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Latest, TTL: time.Minute}, hub.Limits{}, func(f *fixture) {
		r := f.joinHealthy()
		source, _ := f.Source(topic, "feed")
		if err := source.Publish(f.t.Context(), events("polled=1"), 0); err != nil {
			f.t.Fatal(err)
		}
		f.publish("stale=1", "fresh=1")
		pass(59 * time.Second)
		f.publish("fresh=2")
		r.want("subscribed@0 synced polled=1 stale=1 fresh=1 fresh=2")
		pass(2 * time.Second)
		r.want("-stale")
		pass(time.Hour)
		r.want("-fresh")
	})
}

func TestAPushBeatsTheFetchThatItOvertook(t *testing.T) {
	withHub(t, latest, hub.Limits{}, func(f *fixture) {
		source, _ := f.Source(topic, "feed")
		f.publish("a=1", "b=1", "c=1")
		fetchedAt := source.Seq()
		f.publish("a=2", "-c")
		if err := source.Publish(f.t.Context(), events("a=9", "b=9", "c=9"), fetchedAt); err != nil {
			f.t.Fatal(err)
		}
		f.joinHealthy().want("subscribed@6 a=2 b=9 synced")
		if b, ok := source.Lookup("b"); !ok || string(b.Data) != "9" || b.Source != "feed" {
			f.t.Errorf("b is %+v", b)
		}
		if c, ok := source.Lookup("c"); ok || !c.Delete {
			f.t.Errorf("c is %+v", c)
		}
	})
}

func TestNoticesPassAFullWindowAndGreetNewReaders(t *testing.T) {
	withHub(t, tight(ackproto.Latest), hub.Limits{}, func(f *fixture) {
		source, _ := f.Source(topic, "buses")
		notify := func(feed, state string) {
			source.Notify(ackproto.Notice{Kind: ackproto.NoticeFeed, Feed: feed, State: state})
		}
		r := f.join()
		r.clog(true)
		f.publishEach("a=1", "b=1")
		notify("buses", "live")
		notify("trams", "live")
		notify("buses", "silent")
		r.clog(false)
		if got := story(r.take()); got != "a=1 trams:live buses:silent" {
			f.t.Errorf("got %q", got)
		}
		f.joinHealthy().want("subscribed@2 trams:live buses:silent a=1 b=1 synced")
	})
}

package hub_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func TestHistoryFromTheEnd(t *testing.T) {
	inMemoryAndStored(t, disconnect, func(f *fixture) {
		epoch := f.publish(numbered("%d", 300)...).Epoch
		pass(time.Minute) // a stored topic's memory has let them go
		f.publish("300")
		r := f.connect()
		r.subscribe(topic, hub.SubscribeOptions{Last: 3})
		f.publish("301")
		r.want("subscribed@298 298 299 300 synced 301")

		f.wantEqual(f.page(topic, hub.ReadOptions{Last: 3}), "299 300 301")
		f.wantEqual(f.page(topic, hub.ReadOptions{Last: 1000}), strings.Join(numbered("%d", 302), " "))
		f.wantEqual(f.page(topic, hub.ReadOptions{Before: &ackproto.Position{Epoch: epoch, Seq: 299}, Limit: 2}), "296 297")
		f.wantEqual(f.page(topic, hub.ReadOptions{Before: &ackproto.Position{Seq: 3}, Limit: 50}), "0 1")
		f.wantEqual(f.page(topic, hub.ReadOptions{Before: &ackproto.Position{Seq: 1}, Limit: 50}), "")
		page, err := f.Read(f.t.Context(), topic, hub.ReadOptions{Before: &ackproto.Position{Epoch: "other", Seq: 9}, Limit: 2})
		f.wantEqual([]any{len(page.Events), page.Gap.Reason, err}, []any{0, ackproto.GapReset, nil})
	})
}

func TestHistoryEndsWithTheRetentionAndNoGap(t *testing.T) {
	withHub(t, hub.Rule{Policy: ackproto.Disconnect, Retain: 2}, hub.Limits{}, func(f *fixture) {
		f.publish("1", "2", "3", "4")
		r := f.connect()
		r.subscribe(topic, hub.SubscribeOptions{Last: 50})
		r.want("subscribed@2 3 4 synced")
		f.wantEqual(f.page(topic, hub.ReadOptions{Last: 50}), "3 4")
		f.wantEqual(f.page(topic, hub.ReadOptions{Before: &ackproto.Position{Seq: 3}}), "")
	})
}

func TestAPageOfLargeEventsHoldsTheNewest(t *testing.T) {
	inMemoryAndStored(t, disconnect, func(f *fixture) {
		f.publishEach(slices.Repeat([]string{text(1 << 20)}, 20)...)
		got := f.read(topic, hub.ReadOptions{Last: 50})
		for i, event := range got {
			f.wantEqual(event.Seq, 20-len(got)+i+1)
		}
		if len(got) < 7 || len(got) > 16 {
			f.t.Errorf("the page has %d events of 1 MiB", len(got))
		}
	})
}

func TestDeletingATopicResetsItsReaders(t *testing.T) {
	inMemoryAndStored(t, disconnect, func(f *fixture) {
		r, keyed := f.joinHealthy(), hub.Request{Topic: topic, Events: events("1"), IdempotencyKey: "k"}
		before := (<-f.start(keyed)).Receipt
		f.check(f.Delete(f.t.Context(), topic))
		after := (<-f.start(keyed)).Receipt
		f.wantEqual([]any{after.First, after.Duplicate, after.Epoch == before.Epoch}, []any{1, false, false})
		if got := story(r.catchUp()); !strings.HasPrefix(got, "subscribed@0 synced 1 reset(0) ") || strings.Count(got, "1") != 2 {
			f.t.Errorf("the reader got %q", got)
		}
	})
}

func TestRetentionDoesNotOvertakeAWaitReaderThatAwaitsItsReset(t *testing.T) {
	inMemoryAndStored(t, hub.Rule{Policy: ackproto.Wait, Window: 1, Queue: 2, Retain: 2}, func(f *fixture) {
		r := f.join()
		f.publish("0")
		f.check(f.Delete(f.t.Context(), topic))
		for i := range 6 {
			f.start(request(fmt.Sprint("k", i, "=", text(1000))))
		}
		f.wantEqual(len(eventsIn(r.catchUp())), 7)
	})
}

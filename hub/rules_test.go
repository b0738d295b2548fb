package hub_test

import (
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func TestBadRulesAreRefused(t *testing.T) {
	for mention, rule := range map[string]hub.Rule{
		"policy must":  {Match: "a"},
		"match must":   {Match: "a b", Policy: ackproto.Wait},
		"no store":     {Match: "a", Policy: ackproto.Wait, Durable: true},
		"below 0":      {Match: "a", Policy: ackproto.Wait, Window: -1},
		"be public":    {Match: "a", Policy: ackproto.Wait, Public: true},
		"ttl applies":  {Match: "a", Policy: ackproto.Disconnect, TTL: time.Second},
		"version appl": {Match: "a", Policy: ackproto.Disconnect, Version: "v"},
		"empty name":   {Match: "a", Policy: ackproto.Latest, Version: "a..b"},
	} {
		if _, err := hub.New(hub.Options{Rules: []hub.Rule{rule}}); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%+v gave %v, want %q", rule, err, mention)
		}
	}
}

func TestAReloadChangesARunningTopic(t *testing.T) {
	withHub(t, tight(ackproto.Wait), hub.Limits{}, func(f *fixture) {
		r := f.join()
		f.publishEach("0", "1", "2")
		held := f.start(request("3"))
		f.check(f.Reload([]hub.Rule{{Match: "t", Policy: ackproto.Wait, Sender: true}}))
		f.wantEqual(story(r.take()), "0 1 2 3")
		f.check((<-held).Err)
		f.start(hub.Request{Topic: topic, Events: events("4"), Caller: "ada"})
		f.wantEqual(eventsIn(r.take())[0].From, "ada")
		f.wantCode(f.try("other", "1"), ackproto.UnknownTopic)
	})
}

func TestAReloadThatATopicCannotTakeChangesNothing(t *testing.T) {
	withHub(t, latest, hub.Limits{}, func(f *fixture) {
		refused := func(mention string, rule hub.Rule) {
			f.t.Helper()
			if err := f.Reload([]hub.Rule{rule}); err == nil || !strings.Contains(err.Error(), mention) {
				f.t.Fatalf("got %v, want %q", err, mention)
			}
		}
		r, elsewhere := f.join(), hub.Rule{Match: "x", Policy: ackproto.Latest}
		refused("under its readers", hub.Rule{Match: "*", Policy: ackproto.Wait})
		f.publish("a=1")
		refused("lose its events", elsewhere)
		f.check(f.Delete(f.t.Context(), topic))
		r.want("a=1 reset(0) synced")

		source, _ := f.Source(topic, "feed")
		f.check(source.Publish(f.t.Context(), events("b=1"), 0))
		refused("a feed writes", elsewhere)
		f.check(f.CheckReload([]hub.Rule{elsewhere}))
		source.Close()
		r.want("b=1")
		f.check(f.Reload([]hub.Rule{elsewhere}))
		r.want("unsubscribed")
	})
}

// askedStore holds nothing, and tells when it is asked.
type askedStore struct {
	hub.Store
	asked func()
}

func (s *askedStore) Holds(hub.Rule) bool {
	s.asked()
	return false
}

func TestAReloadLosesNoPublishThatComesDuringIt(t *testing.T) {
	store := &askedStore{asked: func() {}}
	withOptions(t, hub.Options{Store: store}, func(f *fixture) {
		others := numbered("other%d", 100)
		for _, name := range append(others, topic) {
			f.read(name, hub.ReadOptions{Limit: 1})
		}
		// The reload asks the store about each topic that keeps its policy.
		var refusal error
		unchecked := len(others)
		store.asked = func() {
			if unchecked--; unchecked == 0 {
				_, refusal = f.Publish(f.t.Context(), request("1"))
			}
		}
		f.check(f.Reload([]hub.Rule{{Match: topic, Policy: ackproto.Wait}, {Match: "*", Policy: ackproto.Disconnect}}))
		f.wantCode(refusal, ackproto.Unavailable)
		f.publish("1")
	})
}

func TestOnlyTheGatewayWritesPresence(t *testing.T) {
	rules := []hub.Rule{{Match: topic, Policy: ackproto.Wait, Presence: true}, {Match: "*", Policy: ackproto.Latest}}
	withOptions(t, hub.Options{Rules: rules}, func(f *fixture) {
		f.wantCode(f.try("t~presence", "ada=1"), ackproto.Forbidden)
		f.wantCode(f.try("other~presence", "ada=1"), ackproto.UnknownTopic)
		source, err := f.Source("t~presence", "presence")
		f.check(err)
		f.check(source.Publish(f.t.Context(), events("ada=1", "bob=1", "-bob"), 0))
		f.wantEqual(f.page("t~presence", hub.ReadOptions{}), "ada=1")
		f.check(source.Publish(f.t.Context(), events("-ada"), 0))
		source.Close()
		pass(time.Minute)
		f.wantEqual(f.Usage(), hub.Usage{})
	})
}

package acceptance

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// Under random moves, deletes, changes of view, new tokens, slow acks and resets,
// each reader ends equal to the state within its view and grant, and is never
// sent a value outside its grant.
func TestViewsHoldUnderRandomUse(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		config := b.config(t, "policy: latest, window: 3, queue: 4") + "limits: {deletes: 4}\n"
		gateway := harness.Config{AccessControl: true, YAML: config}.Start(t)
		for seed := range uint64(4) {
			f := &fleet{t: t, gateway: gateway, topic: fmt.Sprint("seed.", seed), random: rand.New(rand.NewPCG(seed, 1)), vans: map[string]van{}}
			for range 4 {
				f.join()
			}
			for range 3 {
				for range 100 {
					f.step()
				}
				f.settle()
			}
			for _, w := range f.watchers {
				w.Close()
			}
		}
		gateway.Await("each offered event to have one outcome", func() bool {
			return gateway.Metric("gateway_offered_total") == gateway.Metric("gateway_outcomes_total")
		})
	})
}

type van struct {
	Lon      int    `json:"lon"`
	Lat      int    `json:"lat"`
	Customer string `json:"customer"`
}

var customers = []string{"acme", "bolt", "core"}

// A filter is a view, and the test's own idea of what that means.
type filter struct {
	json  string
	holds func(key string, v van) bool
}

var everything = filter{"{}", func(string, van) bool { return true }}

type fleet struct {
	t        *testing.T
	gateway  *harness.Gateway
	topic    string
	random   *rand.Rand
	vans     map[string]van
	watchers []*watcher
}

func (f *fleet) step() {
	w := f.watchers[f.random.IntN(len(f.watchers))]
	switch dice := f.random.IntN(100); {
	case dice < 1:
		require(f.t, f.gateway.Do(http.MethodDelete, "/v1/topics/"+f.topic, nil, nil))
		clear(f.vans)
	case dice < 45:
		f.publish()
	case dice < 60:
		w.setView(f.anyView())
	case dice < 70:
		w.authenticate(f.anyGrant())
	default:
		w.catchUp()
		w.ack(f.random.IntN(len(w.unacked) + 1))
	}
}

func (f *fleet) anyKey() string { return fmt.Sprint("van-", f.random.IntN(16)) }

func (f *fleet) publish() {
	events := make([]any, 1+f.random.IntN(4))
	for i := range events {
		key := f.anyKey()
		if f.random.IntN(5) == 0 {
			events[i] = harness.Deleted(key)
			delete(f.vans, key)
			continue
		}
		f.vans[key] = van{1 + f.random.IntN(9), 1 + f.random.IntN(9), customers[f.random.IntN(3)]}
		events[i] = harness.Keyed(key, f.vans[key])
	}
	f.gateway.Publish(f.topic, events...)
}

func (f *fleet) anyView() filter {
	switch west, south, keys := f.random.IntN(7), f.random.IntN(7), []string{f.anyKey(), f.anyKey(), f.anyKey()}; f.random.IntN(5) {
	case 0:
		return everything
	case 1:
		return filter{fmt.Sprintf(`{"keys":[%q,%q,%q]}`, keys[0], keys[1], keys[2]), func(key string, _ van) bool { return slices.Contains(keys, key) }}
	case 2:
		return filter{fmt.Sprintf(`{"where":{"lat":{"gt":%d}}}`, south), func(_ string, v van) bool { return v.Lat > south }}
	default:
		return filter{fmt.Sprintf(`{"bbox":[%d,%d,%d,%d]}`, west, south, west+5, south+5), func(_ string, v van) bool {
			return west <= v.Lon && v.Lon <= west+5 && south <= v.Lat && v.Lat <= south+5
		}}
	}
}

func (f *fleet) anyGrant() (token string, allowed filter) {
	if f.random.IntN(4) == 0 {
		return f.gateway.Token(harness.Grant{Subscribe: []string{f.topic}}), everything
	}
	customer := customers[f.random.IntN(3)]
	allowed = filter{fmt.Sprintf(`{"where":{"customer":%q}}`, customer), func(_ string, v van) bool { return v.Customer == customer }}
	return f.gateway.Token(harness.Grant{SubscribeViews: map[string]string{f.topic: allowed.json}}), allowed
}

func (f *fleet) join() {
	token, allowed := f.anyGrant()
	w := &watcher{Socket: f.gateway.ConnectWith("", token), fleet: f, view: everything, grants: []filter{allowed}, held: map[string]van{}}
	request := ackproto.ClientMessage{Op: ackproto.OpSubscribe, Topic: f.topic, Every: f.random.IntN(2)}
	if f.random.IntN(2) == 0 {
		w.view = f.anyView()
		request.View = json.RawMessage(w.view.json)
	}
	w.Send(request)
	f.watchers = append(f.watchers, w)
}

func (f *fleet) settle() {
	for _, w := range f.watchers {
		f.gateway.Await("a reader of "+f.topic+" to equal its view", func() bool {
			w.catchUp()
			w.ack(len(w.unacked))
			want := maps.Clone(f.vans)
			maps.DeleteFunc(want, func(key string, v van) bool { return !w.view.holds(key, v) || !w.grants[0].holds(key, v) })
			return w.stale == nil && w.answered == w.views && maps.Equal(w.held, want)
		})
	}
}

// A watcher reads only when the test says so, and checks each message.
type watcher struct {
	*harness.Socket
	fleet           *fleet
	view            filter
	views, answered int
	grants          []filter // the one in force, and those that are yet to be confirmed
	held            map[string]van
	stale           map[string]van // during a snapshot, the keys that it has not brought
	unacked         []uint64
}

func (w *watcher) setView(view filter) {
	w.view = view
	w.views++
	w.Send(fmt.Sprintf(`{"op":"view","topic":%q,"id":%d,"view":%s}`, w.fleet.topic, w.views, view.json))
}

func (w *watcher) authenticate(token string, allowed filter) {
	w.grants = append(w.grants, allowed)
	w.Send(ackproto.ClientMessage{Op: ackproto.OpAuth, Token: token})
}

func (w *watcher) ack(count int) {
	if count > 0 {
		w.Send(ackproto.ClientMessage{Op: ackproto.OpAck, Topic: w.fleet.topic, Seq: w.unacked[count-1]})
		w.unacked = w.unacked[count:]
	}
}

// catchUp reads up to the answer to a message of its own.
func (w *watcher) catchUp() {
	w.Send(`{"op":"unsubscribe","topic":"mark"}`)
	for {
		m, err := w.Read()
		if require(w.fleet.t, err); m.Topic == "mark" {
			return
		}
		switch {
		case m.Op == ackproto.OpAuthenticated:
			w.grants = w.grants[1:]
		case m.Op == ackproto.OpViewed:
			w.answered, _ = strconv.Atoi(string(m.ID))
		case m.Op == ackproto.OpSubscribed, m.Reason == ackproto.GapReset:
			w.stale = maps.Clone(w.held)
		case m.Op == ackproto.OpSynced:
			maps.DeleteFunc(w.held, func(key string, _ van) bool { _, gone := w.stale[key]; return gone })
			w.stale = nil
		case m.Op == ackproto.OpError, m.Op == ackproto.OpUnsubscribed:
			w.fleet.t.Fatalf("%s: %s %s %s", m.Topic, m.Op, m.Reason, m.Message)
		}
		for _, event := range m.Events {
			w.apply(event)
		}
	}
}

func (w *watcher) apply(event ackproto.Event) {
	t := w.fleet.t
	w.unacked = append(w.unacked, event.Seq)
	if event.Delete {
		unbound := slices.ContainsFunc(w.grants, func(g filter) bool { return g.json == everything.json })
		if _, held := w.held[event.Key]; !held && !unbound {
			t.Errorf("%s: a bound reader was told of the delete of %s, which it did not hold", w.fleet.topic, event.Key)
		}
		delete(w.held, event.Key)
		return
	}
	var v van
	require(t, json.Unmarshal(event.Data, &v))
	if !slices.ContainsFunc(w.grants, func(g filter) bool { return g.holds(event.Key, v) }) {
		t.Errorf("%s: %s is outside the grant %s", w.fleet.topic, event.Data, w.grants[0].json)
	}
	w.held[event.Key] = v
	delete(w.stale, event.Key)
}

func TestARefusedViewNamesItsCauseAndLeavesTheOldOne(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `topics: [{match: t, policy: latest}, {match: log, policy: disconnect}]`)
	reader := gateway.Watch("t", `{"keys":["a"]}`)
	reader.Synced()
	reader.Subscribe(ackproto.ClientMessage{Topic: "log"}).Synced()
	for message, detail := range map[string]string{
		`"topic":"t","view":{"radius":1}`:      "radius",
		`"topic":"t","view":{"bbox":[1,2,3]}`:  "bbox",
		`"topic":"t"`:                          "view",
		`"topic":"log","view":{"keys":["a"]}`:  "latest",
		`"topic":"none","view":{"keys":["a"]}`: "does not subscribe",
	} {
		reader.Send(`{"op":"view","id":7,` + message + `}`)
		m := reader.Expect(ackproto.OpError)
		if wantRefusal(t, &ackproto.Error{Code: m.Code, Message: m.Message}, ackproto.BadRequest, detail); string(m.ID) != "7" || m.Topic == "" {
			t.Errorf("the refusal has the id %s and the topic %q", m.ID, m.Topic)
		}
	}
	gateway.Publish("t", harness.Keyed("b", 1), harness.Keyed("a", 2))
	wantData(t, reader.Take(1), "2")
}

func TestLastStartsWithTheNewestEventsAndGoesOnLive(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		gateway := b.start(t, "policy: disconnect")
		gateway.Publish("t", 1, 2, 3)
		reader := gateway.Connect().Subscribe(ackproto.ClientMessage{Topic: "t", Last: 2})
		gateway.Publish("t", 4)
		if wantData(t, reader.Take(3), "2 3 4"); reader.Start.Seq != 1 {
			t.Errorf("it starts after %d", reader.Start.Seq)
		}
	})
}

func TestConnectionsCanBeListedBySubject(t *testing.T) {
	t.Parallel()
	gateway := harness.Config{AccessControl: true}.Start(t)
	for _, subject := range []string{"ada", "bob", "ada"} {
		gateway.ConnectWith("", gateway.Token(harness.Grant{Subject: subject})).Barrier()
	}
	for query, want := range map[string]int{"subject=ada": 2, "subject=eve": 0, "": 3} {
		var list struct {
			Total       int
			Connections []harness.Connection
		}
		require(t, gateway.Do(http.MethodGet, "/v1/connections?"+query, nil, &list))
		if list.Total != want || len(list.Connections) != want {
			t.Errorf("?%s gives %+v", query, list)
		}
	}
}

func TestOfManyLargeViewsTheLastHolds(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `topics: [{match: t, policy: latest}]`)
	gateway.Publish("t", harness.Keyed("a", 1))
	reader := gateway.Watch("t", `{"keys":[]}`)
	reader.Synced()
	keys := make([]string, 10_000)
	for i := range keys {
		keys[i] = fmt.Sprint("vehicle-", i)
	}
	view, err := json.Marshal(ackproto.View{Keys: keys})
	require(t, err)
	for range 35 { // more than may be read at once
		reader.Send(ackproto.ClientMessage{Op: ackproto.OpView, Topic: "t", View: view})
	}
	reader.Send(`{"op":"view","topic":"t","id":"last","view":{"keys":["a"]}}`)
	var events []ackproto.Event
	for m := (ackproto.ServerMessage{}); string(m.ID) != `"last"`; events = append(events, m.Events...) {
		m, err = reader.Read()
		require(t, err)
	}
	wantData(t, events, "1")
}

package hub_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

// A car is a record of the property test for views.
type car struct {
	Lon      int `json:"lon"`
	Lat      int `json:"lat"`
	Customer int `json:"customer"`
	Speed    int `json:"speed"`
}

// A sight is a view as JSON, and as the test itself understands it.
type sight struct {
	text  string
	holds func(key string, c car) bool
}

var everything = sight{holds: func(string, car) bool { return true }}

func randomSight(random *rand.Rand, keys int) sight {
	west, east, south := random.IntN(361)-180, random.IntN(361)-180, random.IntN(40)
	north, customer, speed := south+random.IntN(40), random.IntN(3), random.IntN(10)
	box := fmt.Sprintf(`"bbox":[%d,%d,%d,%d]`, west, south, east, north)
	inBox := func(_ string, c car) bool {
		return south <= c.Lat && c.Lat <= north && (west <= c.Lon && c.Lon <= east || west > east && (west <= c.Lon || c.Lon <= east))
	}
	a, b := fmt.Sprint("k", random.IntN(keys)), fmt.Sprint("k", random.IntN(keys))
	return []sight{
		{"{}", everything.holds},
		{"{" + box + "}", inBox},
		{fmt.Sprintf(`{"keys":[%q,%q]}`, a, b), func(key string, _ car) bool { return key == a || key == b }},
		{fmt.Sprintf(`{"where":{"customer":"%d"}}`, customer), func(_ string, c car) bool { return c.Customer == customer }},
		{fmt.Sprintf(`{"where":{"speed":{"gt":%d}}}`, speed), func(_ string, c car) bool { return c.Speed > speed }},
		{fmt.Sprintf(`{%s,"where":{"customer":[%d,9]}}`, box, customer), func(_ string, c car) bool { return c.Customer == customer && inBox("", c) }},
	}[random.IntN(6)]
}

// A watcher checks what a reader with a view is sent.
type watcher struct {
	*reader
	view    sight
	scope   []sight
	holds   map[string]car
	plain   bool // it has never had a view or a scope
	unacked []uint64
	owed    int // the id of the change that has not been answered
}

func (w *watcher) may(key string, c car) bool {
	return w.scope == nil || slices.ContainsFunc(w.scope, func(s sight) bool { return s.holds(key, c) })
}

func (w *watcher) read() (progress bool) {
	messages := w.take()
	for _, m := range messages {
		if m.Reason == ackproto.GapReset {
			clear(w.holds)
		} else if m.Op == ackproto.OpViewed && string(m.ID) == fmt.Sprint(w.owed) {
			w.owed = 0
		}
		for _, event := range m.Events {
			w.event(event)
		}
	}
	return len(messages) > 0
}

func (w *watcher) event(event ackproto.Event) {
	w.unacked = append(w.unacked, event.Seq)
	if _, held := w.holds[event.Key]; event.Delete {
		if !held && !w.plain {
			w.t.Fatalf("a reader was sent the delete of %s, which it does not hold", event.Key)
		}
		delete(w.holds, event.Key)
		return
	}
	var c car
	if err := json.Unmarshal(event.Data, &c); err != nil || !w.may(event.Key, c) {
		w.t.Fatalf("a reader was sent %s outside its scope (%v)", spec(event), err)
	}
	w.holds[event.Key] = c
}

type fleet struct {
	*fixture
	random   *rand.Rand
	keys     int
	cars     map[string]car
	watchers []*watcher
	changes  int
}

func (f *fleet) randomScope() (sights []sight, scope hub.Scope) {
	for range f.random.IntN(3) {
		sights = append(sights, randomSight(f.random, f.keys))
		scope = append(scope, f.view(sights[len(sights)-1].text))
	}
	return sights, scope
}

func (f *fleet) move() {
	var specs []string
	for range 1 + f.random.IntN(1+f.random.IntN(f.keys)) {
		key := fmt.Sprint("k", f.random.IntN(f.keys))
		if f.random.IntN(5) == 0 {
			specs = append(specs, "-"+key)
			delete(f.cars, key)
			continue
		}
		old, known := f.cars[key]
		f.cars[key] = car{f.random.IntN(361) - 180, 1 + f.random.IntN(60), f.random.IntN(3), f.random.IntN(10)}
		if known && f.random.IntN(2) == 0 {
			f.cars[key] = car{old.Lon, old.Lat, old.Customer, f.random.IntN(10)}
		}
		data, _ := json.Marshal(f.cars[key])
		specs = append(specs, key+"="+string(data))
	}
	_, err := f.Publish(f.t.Context(), request(specs...))
	f.check(err)
}

func (f *fleet) join() {
	w := &watcher{reader: f.connect(), view: everything, holds: map[string]car{}}
	options := hub.SubscribeOptions{Every: time.Duration(f.random.IntN(4)/3) * time.Second, Locate: f.random.IntN(8) == 0}
	if w.scope, options.Scope = f.randomScope(); f.random.IntN(2) == 0 {
		w.view = randomSight(f.random, f.keys)
		options.View = f.view(w.view.text)
	}
	w.plain = options.View == nil && options.Scope == nil
	w.subscribe(topic, options)
	f.watchers = append(f.watchers, w)
}

func (f *fleet) step() {
	choice := f.random.IntN(40)
	if choice < 2 || len(f.watchers) == 0 {
		f.join()
		return
	}
	switch w := f.watchers[f.random.IntN(len(f.watchers))]; {
	case choice < 14:
		f.move()
	case choice < 15:
		pass(time.Duration(f.random.IntN(20_000)) * time.Millisecond)
	case choice < 16 && f.random.IntN(3) == 0:
		f.check(f.Delete(f.t.Context(), topic))
		clear(f.cars)
	case choice < 21:
		f.changes++
		w.view, w.owed = randomSight(f.random, f.keys), f.changes
		f.check(w.SetView(topic, f.view(w.view.text), fmt.Append(nil, f.changes)))
	case choice < 24:
		var scope hub.Scope
		w.read()
		w.scope, scope = f.randomScope()
		w.plain = w.plain && scope == nil
		f.check(w.SetScope(topic, scope))
	case choice < 27:
		w.clog(f.random.IntN(3) == 0)
	default:
		if w.read(); len(w.unacked) > 0 {
			count := 1 + f.random.IntN(len(w.unacked))
			for _, seq := range w.unacked[:count] {
				w.Ack(topic, seq)
			}
			w.unacked = w.unacked[count:]
		}
	}
}

func (f *fleet) settleAndCheck() {
	for _, w := range f.watchers {
		w.clog(false)
		for pass(time.Second); w.read() || len(w.unacked) > 0; pass(time.Second) {
			for _, seq := range w.unacked {
				w.Ack(topic, seq)
			}
			w.unacked = nil
		}
		want := maps.Clone(f.cars)
		maps.DeleteFunc(want, func(key string, c car) bool { return !w.view.holds(key, c) || !w.may(key, c) })
		if !maps.Equal(w.holds, want) || w.owed != 0 {
			f.t.Fatalf("with the view %s a reader ended with %v, want %v; unanswered: %d", w.view.text, w.holds, want, w.owed)
		}
	}
}

// Under random moves, deletes, changes of view and scope, slow acks and resets,
// each reader ends equal to the state within its view, and is never sent a key
// outside its scope.
func TestViewInvariants(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			rule := hub.Rule{Policy: ackproto.Latest, Window: 1 + random.IntN(100), AckTimeout: 1000 * time.Hour}
			withSeed(t, seed, rule, hub.Limits{Deletes: 1 + random.IntN(50)}, func(f *fixture) {
				world := &fleet{fixture: f, random: random, keys: 1 + random.IntN(120), cars: map[string]car{}}
				for range 200 {
					world.step()
				}
				world.settleAndCheck()
			})
		})
	}
}

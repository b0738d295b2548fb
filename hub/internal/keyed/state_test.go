package keyed_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/keyed"
)

type topic struct {
	*keyed.State
	head   uint64
	values map[string]string
}

func (t *topic) put(event ackproto.Event) {
	t.head++
	if event.Seq = t.head; event.Delete {
		delete(t.values, event.Key)
	} else {
		t.values[event.Key] = string(event.Data)
	}
	t.Put(&event, append(event.Append(nil), ','), "", time.Duration(t.head))
}

func (t *topic) change(random *rand.Rand, count int) {
	for range count {
		event := ackproto.Event{Key: fmt.Sprint(random.IntN(300)), Delete: random.IntN(4) == 0}
		if !event.Delete {
			event.Data = fmt.Append(nil, t.head)
		}
		t.put(event)
	}
}

// However a walk is interrupted, it ends with the state, and has sent or skipped each event once.
func TestAWalkEndsEqualToTheState(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		state := &topic{State: keyed.New(0, 1000), values: map[string]string{}}
		state.change(random, 500)
		walk, got := state.Snapshot(state.head), &topic{State: keyed.New(0, 1000), values: map[string]string{}}
		owed := walk.Waiting() - state.head
		for round := 0; round < 30 || walk.Waiting() > 0; round++ {
			if round < 30 {
				state.change(random, random.IntN(1+random.IntN(200)))
			}
			owed -= walk.Recount(state.head)
			room := 1 + random.IntN(40)
			walk.Take(func(entry *keyed.Entry) bool {
				var event ackproto.Event
				if room--; room < 0 || json.Unmarshal(bytes.TrimSuffix(entry.Text, []byte(",")), &event) != nil {
					return false
				}
				got.put(event)
				return true
			})
		}
		if !maps.Equal(got.values, state.values) || got.head != owed+state.head {
			t.Fatalf("seed %d: the reader has %d keys of %d, after %d events of %d", seed, len(got.values), len(state.values), got.head, owed+state.head)
		}
	}
}

func TestCompactKeepsValuesAndTheirOrder(t *testing.T) {
	state := &topic{State: keyed.New(0, 1000), values: map[string]string{}}
	for i := range 500 {
		state.put(ackproto.Event{Key: fmt.Sprint(i), Data: []byte("1")})
	}
	state.put(ackproto.Event{Key: "0", Data: []byte("2")})
	lost := state.WalkAfter(state.head)
	for i := range 498 {
		state.put(ackproto.Event{Key: fmt.Sprint(i + 1), Delete: true})
	}
	state.ForgetDeletes(state.head)
	state.Compact()
	var order []string
	for slot := range state.Pushed() {
		order = append(order, slot.Key+"="+string(slot.Data()))
	}
	if !slices.Equal(order, []string{"499=1", "0=2"}) || state.Slots() != 2 || !state.Tidy() || !lost.Lost() {
		t.Errorf("%v are left in %d slots; lost: %v", order, state.Slots(), lost.Lost())
	}
}

func TestAnEntryGivesItsEventBack(t *testing.T) {
	for _, event := range []ackproto.Event{
		{Seq: 1, TS: 2, Key: `,"from":"x`, Data: []byte(`{"a":1,"from":"y"}`)},
		{Seq: 1, TS: 2, Key: "k", From: `a"da`, Data: []byte("null")},
		{Seq: 1, TS: 2, Key: "k", From: "ada", Delete: true},
	} {
		_, entry, _ := keyed.New(0, 9).Put(&event, append(event.Append(nil), ','), "", 0)
		if got := entry.Event(event.Key); fmt.Sprint(got) != fmt.Sprint(event) {
			t.Errorf("got %+v, want %+v", got, event)
		}
	}
}

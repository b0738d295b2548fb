package hub

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/keyed"
	"github.com/spillway-gateway/spillway/hub/internal/view"
	"github.com/spillway-gateway/spillway/internal/record"
)

// state is a topic's keyed state, with what its rule asks of it: the limit on
// keys, versions, the ttl and views.
type state struct {
	topic    *topic
	keys     *keyed.State
	views    *view.Index // nil until somebody looks through a view
	trimAt   time.Duration
	expiring bool // deletes for the ttl are on their way
	fed      bool // a feed has written the topic
}

func newState(t *topic, maxKeyless int) *state {
	return &state{topic: t, keys: keyed.New(maxKeyless, t.hub.limits.Deletes)}
}

func (st *state) put(event *ackproto.Event, encoded []byte, source string, at time.Duration) {
	if event.Key == "" && st.keys.MaxKeyless == 0 {
		return
	}
	if slot, entry, old := st.keys.Put(event, encoded, source, at); st.views != nil {
		st.views.Changed(slot, event.Key, entry, old)
	}
}

// restore builds keyed state from stored values. It leaves out those that the ttl
// has ended: they need no delete, since every reader gets a new snapshot. It
// takes the mutex only briefly.
func (st *state) restore(values []Keyed) *keyed.State {
	st.topic.lock()
	keys, ttl, at := keyed.New(st.keys.MaxKeyless, st.keys.MaxDeletes), st.topic.rule.TTL, st.topic.hub.moment()
	st.topic.unlock()
	var encoded []byte
	for _, value := range slices.SortedFunc(slices.Values(values), func(a, b Keyed) int { return cmp.Compare(a.Seq, b.Seq) }) {
		if written := at.when(value.TS); ttl == 0 || value.Key == "" || value.Source != "" || at.now-written < ttl {
			encoded = append(value.Append(encoded[:0]), ',')
			keys.Put(&value.Event, encoded, value.Source, written)
		}
	}
	return keys
}

// replace puts other keys, or none, in place. Every reader must have been reset.
func (st *state) replace(keys *keyed.State) {
	if st.views = nil; keys == nil {
		keys = keyed.New(st.keys.MaxKeyless, st.keys.MaxDeletes)
	}
	st.keys = keys
}

// follow applies the topic's new rule.
func (st *state) follow(old *rule) {
	t := st.topic
	if st.keys.MaxKeyless > 0 {
		st.keys.MaxKeyless = t.rule.Queue
	}
	if t.rule.Position != old.Position {
		for s := range t.readers.all() {
			if s.viewer != nil {
				s.reset()
			}
		}
		st.views = nil
	}
}

// snapshot returns a copy of the values. It takes the mutex.
func (st *state) snapshot() []keyed.Slot {
	st.topic.lock()
	defer st.topic.unlock()
	slots := make([]keyed.Slot, 0, st.keys.Current())
	for value := range st.keys.Values() {
		slots = append(slots, *value)
	}
	return slots
}

// keyedOf decodes a slot. The Data is shared and read-only.
func keyedOf(slot *keyed.Slot) Keyed { return Keyed{slot.Event(slot.Key), slot.Source} }

// viewLifetime is how long an index that nobody uses is kept, at least.
const viewLifetime = time.Minute

func (st *state) index() *view.Index {
	if st.views == nil {
		st.views, st.trimAt = view.NewIndex(st.keys, &st.topic.rule.locator), st.topic.hub.now()+viewLifetime
		st.topic.upkeep.wakeBy(st.trimAt)
	}
	return st.views
}

// scan calls visit, with the mutex held, for each value in a filter. It releases
// the mutex between steps, so values may be newer than the position it returns.
func (st *state) scan(ctx context.Context, f view.Filter, visit func(*view.Index, int32, *keyed.Slot)) (ackproto.Position, error) {
	t := st.topic
	t.lockInTurn()
	defer t.unlock()
	head, index := ackproto.Position{Epoch: t.epoch, Seq: t.head()}, st.index()
	if entry, ok := st.keys.Keyless(); ok && f.Everything() {
		visit(index, keyed.NoSlot, &keyed.Slot{Entry: entry})
	}
	scan := index.Scan(f)
	defer scan.Close()
	for !scan.Step(func(slot int32, value *keyed.Slot) { visit(index, slot, value) }) {
		if t.pause(); st.views != index || ctx.Err() != nil {
			return head, cmp.Or(ctx.Err(), t.justReset())
		}
	}
	return head, nil
}

// A need is how much of the state decides what becomes of a request.
type need int

const (
	noState need = iota
	ownKeys
	wholeState
)

// neededBy returns the need of a request that follows so many events. st may be nil.
func (st *state) neededBy(r *request, ahead int) need {
	switch {
	case st == nil:
		return noState
	case r.revise != nil || st.keys.Keys()+ahead+len(r.events) > st.topic.hub.limits.Keys:
		return wholeState
	case r.scope != nil || st.topic.rule.version != nil:
		return ownKeys
	default:
		return noState
	}
}

// revise returns the events of a request that are to be written, or refuses it.
// The earlier requests that it needs must have been applied.
func (st *state) revise(r *request) (events []ackproto.Event, err error) {
	if events = r.events; r.revise != nil {
		events = r.revise(events)
	}
	if r.scope != nil {
		if err := st.checkScope(events, r.scope); err != nil {
			return nil, err
		}
	}
	if st.topic.rule.version != nil && r.source == "" {
		events = st.dropStale(events)
	}
	return events, st.checkKeys(events)
}

func (st *state) checkKeys(events []ackproto.Event) error {
	t, unknown := st.topic, 0
	room := t.hub.limits.Keys - st.keys.Keys()
	if len(events) <= room {
		return nil
	}
	for _, event := range st.topic.paced(events) {
		if !event.Delete && event.Key != "" && st.keys.Data(event.Key) == nil {
			unknown++
		}
	}
	if unknown <= max(room, 0) {
		return nil
	}
	if added, _ := st.keys.Growth(events); added <= max(room, 0) {
		return nil
	}
	return ackproto.Errorf(ackproto.OverLimit, "the topic %q may hold %d keys: delete some, set a ttl, or raise limits.keys", t.name, t.hub.limits.Keys)
}

// checkScope refuses events that would put a key outside the scope, or change one
// that is. A delete of a key that does not exist gets the same answer as one of
// a key outside, so that it tells nothing.
func (st *state) checkScope(events []ackproto.Event, scope Scope) error {
	filter, r := view.Filter{Scope: scope}, view.Record{Locator: &st.topic.rule.locator}
	holds := func(key string, data []byte) bool {
		r.Set(key, data)
		return filter.Holds(&r)
	}
	for i, event := range st.topic.paced(events) {
		old := st.keys.Data(event.Key)
		if (old != nil || event.Delete) && !holds(event.Key, old) || !event.Delete && !holds(event.Key, event.Data) {
			return ackproto.Errorf(ackproto.Forbidden, "event %d is outside the view that the token may publish to", i+1)
		}
	}
	return nil
}

// dropStale leaves out the events whose version is lower than their key holds. A
// delete has no version, and the key then holds none.
func (st *state) dropStale(events []ackproto.Event) []ackproto.Event {
	path, now := st.topic.rule.version, time.Now()
	fresh := make([]ackproto.Event, 0, len(events))
	versions := make(map[string]record.Value) // of the keys that this request has set
	for _, event := range st.topic.paced(events) {
		held, seen := versions[event.Key]
		if !seen {
			held = path.In(st.keys.Data(event.Key))
		}
		if version := path.In(event.Data); event.Key == "" || !record.IsOutdated(version, held, now) {
			if fresh = append(fresh, *event); len(events) > 1 {
				versions[event.Key] = version
			}
		}
	}
	return fresh
}

// nextExpiry returns when the ttl next ends a key.
func (st *state) nextExpiry() time.Duration {
	if ttl := st.topic.rule.TTL; ttl > 0 {
		for oldest := range st.keys.Pushed() {
			return oldest.WrittenAt + min(ttl, never-max(0, oldest.WrittenAt)-1)
		}
	}
	return never
}

// expire publishes a delete for each key whose ttl has ended, and returns when
// it next has work.
func (st *state) expire(now time.Duration) (next time.Duration) {
	t := st.topic
	if st.nextExpiry() <= now && !st.expiring && !t.hub.stopping.Load() && t.sequencer.open() == nil {
		st.expiring = true
		r := &request{revise: st.expired, done: func(outcome Outcome) {
			if st.expiring = false; outcome.Err == nil && outcome.Receipt.Last-outcome.Receipt.First+1 == sliceEvents {
				t.upkeep.wakeBy(0) // a full request may have left more
			}
		}}
		t.gate.keep(r)
		t.writer.add(r)
	}
	return max(st.nextExpiry(), now+min(t.rule.TTL/10, 250*time.Millisecond))
}

func (st *state) expired(deletes []ackproto.Event) []ackproto.Event {
	now, ttl := st.topic.hub.now(), st.topic.rule.TTL
	for slot := range st.keys.Pushed() {
		if ttl == 0 || now-slot.WrittenAt < ttl || len(deletes) == sliceEvents {
			break
		}
		deletes = append(deletes, ackproto.Event{Key: slot.Key, Delete: true})
	}
	return deletes
}

// tidy frees the views that nobody uses and the deletes that every reader has
// been sent, and returns when it next has work.
func (st *state) tidy(now time.Duration) (next time.Duration) {
	t := st.topic
	if st.views != nil && now >= st.trimAt {
		if st.trimAt = now + viewLifetime; st.views.Trim() {
			st.views = nil
		}
	}
	if next = never; st.views != nil {
		next = st.trimAt
	}
	// Feeds need all deletes, to see what was pushed.
	if st.keys.Tidy() || t.sources > 0 && !t.rule.local {
		return next
	}
	sent, holdsSlots := t.head(), st.views != nil
	for s := range t.readers.all() {
		if w, walking := s.cursor.(walk); walking {
			sent, holdsSlots = min(sent, w.DeletesSent()), true
		} else if s.live() {
			sent = min(sent, s.position)
		}
	}
	if st.keys.ForgetDeletes(sent); !holdsSlots {
		st.keys.Compact()
	}
	if !st.keys.Tidy() {
		next = min(next, now+tailAge)
	}
	return next
}

package hub

import (
	"cmp"
	"crypto/rand"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/eventlog"
	"github.com/spillway-gateway/spillway/hub/internal/keyed"
)

// A topic joins the parts that one name has. Its mutex guards them all.
type topic struct {
	hub       *Hub
	name      string
	account   *account
	sequencer sequencer

	// applying is held while a large request is added in slices, so that a read
	// of the whole state sees all of it or none.
	applying  sync.Mutex
	turnstile sync.Mutex // see lockInTurn

	mu      sync.Mutex
	rule    *rule
	epoch   string
	gate    gate
	writer  writer
	history history
	state   *state // under Latest, and wherever a feed writes
	notices notices
	readers readers
	upkeep  upkeep
	charge  charge
	rate    rate

	users     int32 // calls under way, and sources
	sources   int32
	usedAt    time.Duration
	forgotten bool
}

const (
	// topicLifetime is how long an empty, unused topic keeps its numbering.
	topicLifetime = 24 * time.Hour
	// storedLifetime is how long an unused topic of a Store stays open.
	storedLifetime = 10 * time.Minute
)

func newTopic(h *Hub, name string, rule *rule, account *account) *topic {
	t := &topic{hub: h, name: name, rule: rule, account: account, epoch: newEpoch()}
	t.gate.topic, t.writer.topic, t.history.topic, t.readers.topic = t, t, t, t
	t.upkeep = upkeep{topic: t, wakeAt: never, readersDue: never}
	if t.sequencer = (&inMemory{topic: t}); h.stores(rule) {
		t.sequencer = &stored{topic: t}
	}
	t.state = rule.policy.newState(t)
	t.touch(h.now())
	return t
}

func newEpoch() string { return strings.ToLower(rand.Text()[:12]) }

func (t *topic) lock() { t.mu.Lock() }

// unlock is the one place where held requests go on. Whatever has changed under
// the mutex may have made room for them, so no caller needs to say so.
func (t *topic) unlock() {
	t.gate.admitHeld()
	t.mu.Unlock()
}

// policy takes the mutex. No reload changes what it returns.
func (t *topic) policy() policy {
	t.lock()
	defer t.unlock()
	return t.rule.policy
}

func (t *topic) head() uint64 { return t.history.log.Head() }

func (t *topic) touch(now time.Duration) {
	t.usedAt, t.charge.usedAt = now, t.hub.budget.written.Load()
}

// release ends a use of the topic. It takes the mutex.
func (t *topic) release() {
	t.lock()
	defer t.unlock()
	t.users--
	t.touch(t.hub.now())
}

// add puts events after the head, in the log and the state, and announces them.
// Only those from a Store have a TS already.
func (t *topic) add(events []ackproto.Event, source string, at moment) {
	log, logged := &t.history.log, t.rule.policy.wantsLog(t)
	for i, event := range events {
		var encoded []byte
		if event.Seq, event.TS = log.Head()+1, cmp.Or(event.TS, at.ts); logged {
			encoded = log.Append(&event, len(events)-i-1, at.origin)
		} else {
			encoded = append(event.Append(make([]byte, 0, 512)), ',') // on the stack, mostly
			log.Skip()
		}
		if t.state != nil {
			t.state.put(&event, encoded, source, at.when(event.TS))
		}
	}
	t.announce(len(events), at.now)
}

// announce sets readers and upkeep going on what has changed in the log.
func (t *topic) announce(count int, now time.Duration) {
	t.account.published.Add(uint64(count))
	t.rate.add(count, now)
	t.readers.scheduleLogReaders()
	t.history.trim()
	t.upkeep.wakeForEvents(now)
}

// sliceEvents is how many events are added under one hold of the mutex. A
// sweeper that waits for it delays the readers of other topics too.
const sliceEvents = 8192

// inSlices calls add, with the mutex held, for each slice of the events. It blocks.
func (t *topic) inSlices(events []ackproto.Event, add func([]ackproto.Event)) {
	t.applying.Lock()
	defer t.applying.Unlock()
	for slice := range slices.Chunk(events, sliceEvents) {
		t.lock()
		add(slice)
		if t.unlock(); len(events) > sliceEvents {
			runtime.Gosched()
		}
	}
}

// lockInTurn takes the mutex for one step of long work. Such steps line up apart,
// so a sweeper waits for one or two of them, however many callers scan at once.
func (t *topic) lockInTurn() {
	t.turnstile.Lock()
	defer t.turnstile.Unlock()
	t.lock()
}

// pause releases the mutex between two steps of long work.
func (t *topic) pause() {
	t.unlock()
	runtime.Gosched()
	t.lockInTurn()
}

// paced yields a request's events, and pauses between the slices of a large one,
// which only the writer's goroutine may therefore pass.
func (t *topic) paced(events []ackproto.Event) iter.Seq2[int, *ackproto.Event] {
	return func(yield func(int, *ackproto.Event) bool) {
		for i := range events {
			if i > 0 && i%sliceEvents == 0 {
				t.pause()
			}
			if !yield(i, &events[i]) {
				return
			}
		}
	}
}

// restart moves the topic to another head, with the given keyed state, and
// gives each reader the gap that it needs.
func (t *topic) restart(head ackproto.Position, keys *keyed.State) {
	onlyHole := head.Epoch == t.epoch && head.Seq >= t.head()
	for s := range t.readers.all() {
		if onlyHole {
			t.rule.policy.onHole(s)
		} else {
			s.reset()
		}
	}
	t.epoch, t.history.log = head.Epoch, eventlog.After(head.Seq)
	if t.state != nil {
		t.state.replace(keys)
	}
	t.readers.restart()
	t.gate.forgetRoom()
	t.announce(0, t.hub.now())
	t.upkeep.wakeBy(t.hub.now())
}

// justReset answers a read that a restart has interrupted.
func (t *topic) justReset() error {
	return ackproto.Errorf(ackproto.Unavailable, "the topic %q has just been reset: try again", t.name)
}

func (t *topic) notify(notice ackproto.Notice) {
	t.notices.post(t.name, notice)
	t.readers.scheduleAll()
}

// takes reports whether the topic can go on under another rule, which may be nil.
func (t *topic) takes(next *rule) bool {
	return next != nil && next.Policy == t.rule.Policy && next.Durable == t.rule.Durable && t.hub.stores(next) == t.sequencer.keepsLog()
}

// follow puts the topic under another rule, or ends it.
func (t *topic) follow(next *rule) {
	if !t.takes(next) {
		for s := range t.readers.all() {
			s.end(ackproto.UnsubscribedForbidden)
		}
		t.gate.refuseAll(errRuleChanged)
		t.forget()
		return
	}
	old := t.rule
	if t.rule = next; next.Rule == old.Rule {
		return
	}
	if t.state != nil {
		t.state.follow(old)
	}
	for s := range t.readers.all() {
		s.window.Limit = next.policy.firstWindow(next)
		s.schedule()
	}
	t.gate.forgetRoom()
	t.upkeep.watchReaders(t.hub.now())
}

var errRuleChanged = ackproto.Errorf(ackproto.Unavailable, "the topic's rule has just changed: try again")

// evictable reports whether forgetting the topic would lose only its history.
func (t *topic) evictable() bool {
	return t.users == 0 && t.readers.count == 0 && t.gate.empty() && !t.writer.running && !t.sequencer.inUse()
}

// idle reports whether it would lose only its numbering.
func (t *topic) idle() bool {
	return t.evictable() && (t.sequencer.keepsLog() || t.history.log.Size() == 0)
}

func (t *topic) lifetime() time.Duration {
	switch {
	case t.rule.local:
		return tailAge
	case t.sequencer.keepsLog():
		return storedLifetime
	default:
		return topicLifetime
	}
}

// forget takes the topic out of the hub.
func (t *topic) forget() {
	t.forgotten = true
	t.upkeep.stop()
	t.charge.update(t)
	t.sequencer.close()
	t.hub.topics.remove(t)
}

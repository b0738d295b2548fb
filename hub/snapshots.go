package hub

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/hub/internal/eventlog"
	"github.com/spillway-gateway/spillway/hub/internal/keyed"
	"github.com/spillway-gateway/spillway/hub/internal/view"
)

// snapshots is what Latest holds for a new reader: the last event of each key.
type snapshots struct{}

// defaultQueue bounds only the events without a key.
func (snapshots) defaultQueue() int { return 8 }

// firstWindow suits the slowest reader; a fast one outgrows it in a few round trips.
func (snapshots) firstWindow(r *rule) int { return min(r.Window, 4) }

func (snapshots) newState(t *topic) *state { return newState(t, t.rule.Queue) }

func (snapshots) checkRequest(*topic, int, Scope) error { return nil }

func (l snapshots) subscribe(_ context.Context, s *subscription, options *SubscribeOptions) error {
	t := s.topic
	t.lock()
	defer t.unlock()
	if options.View != nil || options.Scope != nil || options.Every > 0 || options.Locate {
		s.viewer = &viewer{filter: view.Filter{View: options.View, Scope: options.Scope}, every: options.Every, locate: options.Locate}
	}
	s.position, s.offered = t.head(), t.head()
	if err := s.join(t.head()); err != nil {
		return err
	}
	l.restart(s)
	return nil
}

func (snapshots) restart(s *subscription) uint64 {
	t := s.topic
	s.position, s.offered = t.head(), t.head()
	switch {
	case s.viewer != nil:
		s.viewer.start(s, false)
	case t.state.keys.Current() > 0:
		snapshot := t.state.keys.Snapshot(t.head())
		t.account.offered.Add(snapshot.Waiting())
		s.setCursor(walk{snapshot})
	default:
		s.setCursor(live{})
	}
	return t.head()
}

func (snapshots) catchUp(s *subscription) {
	switch {
	case !s.live():
	case s.viewer != nil: // it was about to get a view
		s.reset()
	default:
		s.setCursor(walk{s.topic.state.keys.WalkAfter(s.position)})
	}
}

// onHole resets the reader, since the state that it was following has been replaced.
func (snapshots) onHole(s *subscription) { s.reset() }

func (snapshots) wantsLog(t *topic) bool {
	return slices.ContainsFunc(t.readers.audiences, func(a *audience) bool { return !a.viewers })
}

// retention is short, since the log only serves the readers that keep up.
func (snapshots) retention(*topic) (bytes int64, age time.Duration) {
	return eventlog.MaxChunk, tailAge
}

func (snapshots) retained(t *topic) uint64 { return uint64(t.state.keys.Current()) }

func (snapshots) holdsPushed(t *topic) bool {
	for value := range t.state.keys.Values() {
		if value.Source == "" {
			return true
		}
	}
	return false
}

func (l snapshots) read(ctx context.Context, t *topic, options *ReadOptions) (page Page, err error) {
	filter := view.Filter{View: options.View, Scope: options.Scope}
	if filter.Everything() && !options.Locate && options.Find == "" {
		return l.readAll(t), nil
	}
	find := strings.ToLower(options.Find)
	var found []match
	head, err := t.state.scan(ctx, filter, func(index *view.Index, slot int32, value *keyed.Slot) {
		if find != "" && !strings.Contains(strings.ToLower(value.Key), find) {
			return
		}
		m := match{key: value.Key, start: []byte("{"), text: value.Text}
		if find != "" && len(found) >= options.Limit && len(value.Key) != len(options.Find) {
			return
		} else if options.Locate && slot != keyed.NoSlot {
			m.start = index.Located(slot)
		}
		found = append(found, m)
	})
	if find != "" {
		slices.SortStableFunc(found, func(a, b match) int { return cmp.Compare(a.distance(options.Find), b.distance(options.Find)) })
		found = found[:min(len(found), options.Limit)]
	}
	page = Page{Epoch: head.Epoch, Seq: head.Seq}
	for _, m := range found {
		if len(m.start) > 1 {
			m.text = slices.Concat(m.start, m.text[1:])
		}
		page.Events = append(page.Events, withoutComma(m.text))
	}
	return page, err
}

func (snapshots) readAll(t *topic) Page {
	t.applying.Lock()
	defer t.applying.Unlock()
	t.lock()
	defer t.unlock()
	page := Page{Epoch: t.epoch, Seq: t.head(), Events: make([][]byte, 0, t.state.keys.Current())}
	for value := range t.state.keys.Values() {
		page.Events = append(page.Events, withoutComma(value.Text))
	}
	return page
}

// A match is a value that a read has found.
type match struct {
	key         string
	start, text []byte // start replaces the first byte of text
}

// distance puts the key that was asked for first, and then the shortest.
func (m match) distance(asked string) int {
	if m.key == asked {
		return -1
	}
	return len(m.key)
}

package bridge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/feed"
)

// page lists n records, whose keys count from first.
func page(first, n int) string {
	records := make([]string, n)
	for i := range records {
		records[i] = fmt.Sprintf(`{"id":%d}`, first+i)
	}
	return "[" + strings.Join(records, ",") + "]"
}

func TestAFirstPageThatSaysNothingFailsThePoll(t *testing.T) {
	run(t, latest, func(r *rig) {
		r.serve("/", page(0, 100))
		r.serve("/?offset=100", page(100, 7))
		b := r.start(bulk(), nil)
		asked := r.count()
		pass(4 * interval)
		s := b.Statuses()[0]
		r.equal("state, events and further requests", fmt.Sprint(s.State, " ", s.Published, r.count()-asked), "silent 0 4")
		if !strings.Contains(s.LastError, "pages: {offset: offset}") || !strings.Contains(s.LastError, "pages: first") {
			t.Errorf("the error names no way out: %s", s.LastError)
		}
		r.poll(page(0, 99))
		r.equal("state below the limit", b.Statuses()[0].State, feed.Live)
	})
}

func TestASourceThatGrowsPastItsLimitIsCaught(t *testing.T) {
	run(t, latest, func(r *rig) {
		r.serve("/", page(0, 99))
		b := r.start(bulk(), nil)
		r.poll(page(0, 100))
		r.equal("state at the limit", b.Statuses()[0].Covered, 100)
		r.serve("/?page=2", page(100, 1))
		pass(time.Hour + time.Minute)
		r.equal("state past it", b.Statuses()[0].State, feed.Silent)
	})
}

func TestALimitThatASourceBringsInDeletesNothing(t *testing.T) {
	run(t, latest, func(r *rig) {
		r.serve("/", page(0, 107))
		b := r.start(bulk(), nil)
		r.serve("/?offset=100", page(100, 7))
		r.poll(page(0, 100))
		r.equal("events", b.Statuses()[0].Published, uint64(107))
	})
}

func TestAReplyThatCannotBeAtALimitCostsNoRequest(t *testing.T) {
	run(t, latest, func(r *rig) {
		r.serve("/", page(0, 101))
		r.start(bulk(), nil)
		r.poll(page(0, 99))
		r.equal("requests", r.count(), 2)
	})
	run(t, latest, func(r *rig) {
		r.serve("/", page(0, 100))
		f := bulk()
		f.Source.Pages.First = true
		r.start(f, nil)
		r.equal("requests with pages: first", r.count(), 1)
	})
}

func TestASlowSearchForPagesFailsNoPoll(t *testing.T) {
	run(t, latest, func(r *rig) {
		r.serve("/", page(0, 100))
		r.delay = 9 * time.Second
		b := r.start(bulk(), nil)
		pass(time.Minute)
		s := b.Statuses()[0]
		r.equal("failures and events", fmt.Sprint(s.Polls.Failed, s.Published), "0 100")
	})
}

func TestMembersBesideTheRecordsAreNamed(t *testing.T) {
	run(t, latest, func(r *rig) {
		r.serve("/", `{"a":["x",1],"b":["y",2],"stats":{"n":2}}`)
		f := bulk()
		f.Source.Key = ""
		s := r.start(f, nil).Statuses()[0]
		if s.Covered != 2 || len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0].Message, `"stats"`) {
			t.Errorf("%d records, with the warnings %v", s.Covered, s.Warnings)
		}
	})
}

func TestASourceThatStatesItsSizeIsNotSearchedAtEachOne(t *testing.T) {
	run(t, latest, func(r *rig) {
		sized := func(n int) string { return fmt.Sprintf(`{"size":%d,"buses":%s}`, n, page(0, n)) }
		r.serve("/", sized(101))
		f := bulk()
		f.Source.Records = "buses"
		r.start(f, nil)
		for n := range 40 {
			r.poll(sized(102 + n))
		}
		if asked := r.count(); asked > 2*41 {
			t.Errorf("41 polls took %d requests", asked)
		}
	})
}

func TestAParameterThatChoosesTheDataIsNotTakenForAnOffset(t *testing.T) {
	for from, other := range map[string]string{"LHR": "20", "8503000": "8503020"} {
		run(t, latest, func(r *rig) {
			r.serve("/?from="+from, page(0, 20))
			r.serve("/?from="+other, page(100, 20))
			f := bulk()
			f.Source.URL += "?from=" + from
			r.equal("state", r.start(f, nil).Statuses()[0].State, feed.Live)
		})
	}
}

func TestNewKeysAreNoSecondPageUnlessTheFirstIsSeenToStay(t *testing.T) {
	run(t, latest, func(r *rig) {
		r.serve("/", page(0, 20))
		r.serve("/?offset=20", page(100, 20))
		r.delay = 7 * time.Second // the search runs out of time as it asks for the first page again
		b := r.start(bulk(), nil)
		pass(time.Minute)
		r.equal("failures", b.Statuses()[0].Polls.Failed, uint64(0))
	})
}

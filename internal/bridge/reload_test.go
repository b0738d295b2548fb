package bridge

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func (r *rig) reload(b *Bridge, feeds ...Feed) error {
	for i := range feeds {
		feeds[i].Source.Transport = r.upstream
	}
	err := b.CheckReload(feeds)
	if err == nil {
		err = b.Reload(feeds)
	}
	pass(0)
	return err
}

func TestAReloadTouchesOnlyTheFeedsThatChange(t *testing.T) {
	run(t, latest, func(r *rig) {
		b, reader := r.started(bulk())
		trams := bulk()
		trams.Name, trams.Source.URL = "trams", trams.Source.URL+"trams"
		r.serve("/trams", `[{"id":"t","n":1}]`)
		r.equal("adding", r.reload(b, bulk(), trams), nil)
		r.equal("requests", r.count(), 2)
		r.watch().want(`live live 1={"id":1} 2={"id":2} t={"id":"t","n":1}`)

		trams.Source.Fields = []string{"n"}
		r.equal("changing", r.reload(b, bulk(), trams), nil)
		r.equal("requests", r.count(), 3)
		r.watch().want(`live live 1={"id":1} 2={"id":2} t={"n":1}`)

		broken := bulk()
		broken.Source.Format = "yaml"
		r.equal("refused", r.reload(b, broken) != nil, true)
		r.equal("feeds", len(b.Statuses()), 2)

		reader.take()
		r.equal("removing", r.reload(b, bulk()), nil)
		reader.want("-t")
		pass(interval)
		r.equal("requests", r.count(), 4)
		r.equal("polls", b.Statuses()[0].Polls.OK, uint64(2))
	})
}

func TestRemovingAFeedWritesNothingToALog(t *testing.T) {
	run(t, hub.Rule{Match: "*", Policy: ackproto.Disconnect}, func(r *rig) {
		b, reader := r.started(bulk())
		r.equal("removing", r.reload(b), nil)
		pass(time.Hour)
		reader.want("")
		r.equal("requests", r.count(), 1)
	})
}

func TestEveryUncoveredKeyIsCountedAndCanBeListed(t *testing.T) {
	run(t, latest, func(r *rig) {
		const total = 40_000
		f := bulk()
		for i := range total {
			f.Keys = append(f.Keys, fmt.Sprintf("%036s", strconv.Itoa(i)))
		}
		b := r.start(f, nil)
		s := b.Statuses()[0]
		r.equal("count, and a list that is cut", []any{s.NotCoveredCount, len(s.NotCovered) < total}, []any{total, true})
		var listed []string
		for after, more := "", true; more; after = listed[len(listed)-1] {
			page, _ := b.Uncovered(f.Name, after, 15_000)
			for _, key := range page.Keys {
				listed = append(listed, key.Key)
			}
			more = page.More
			r.equal("total", page.Total, total)
		}
		r.equal("keys", listed, f.Keys)
	})
}

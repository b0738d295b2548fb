//go:build linux

package durability

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
	"github.com/spillway-gateway/spillway/internal/auth"
)

// watchCPU returns a function that reports the gateway's CPU time since now, for each of count.
func (g *gateway) watchCPU(b *testing.B) (report func(count int, unit string)) {
	seconds := func() float64 {
		proc, err := procfs.NewProc(g.pid)
		must(b, err)
		stat, err := proc.Stat()
		must(b, err)
		return stat.CPUTime()
	}
	start := seconds()
	return func(count int, unit string) { b.ReportMetric((seconds()-start)*1e6/float64(count), "cpu-µs/"+unit) }
}

// A page should cost the same however long its log is, and however that was written.
func BenchmarkHistory(b *testing.B) {
	const roomy = "limits: {retained_bytes: 1GiB}\ntopics: [{match: '*', policy: wait, retain: 1000000, retain_bytes: 1GiB}]"
	for _, store := range []struct{ name, yaml string }{{"memory", roomy}, {"durable", durable}} {
		for _, log := range []struct{ events, perRequest int }{{1000, 1000}, {1_000_000, 10_000}, {1000, 1}, {10_000, 1}} {
			b.Run(fmt.Sprintf("%s/%d-by-%d", store.name, log.events, log.perRequest), func(b *testing.B) {
				g := newGateway(b, store.yaml, "--data-dir", b.TempDir()).start()
				fill(b, g, 1, log.events/log.perRequest, plain(topic, log.perRequest))
				if store.yaml == durable { // or memory would still have the newest events
					g.stop()
					g.start()
				}
				readHistory(b, g, log.events)
			})
		}
	}
}

func readHistory(b *testing.B, g *gateway, events int) {
	each := func(name string, read func(b *testing.B, n int)) {
		b.Run(name, func(b *testing.B) {
			report := g.watchCPU(b)
			for n := 0; b.Loop(); n++ {
				read(b, n)
			}
			report(b.N, "op")
		})
	}
	get := func(b *testing.B, query string, want int) {
		var p struct{ Events []struct{} }
		if must(b, g.get("/v1/topics/"+topic+query, &p)); len(p.Events) != want {
			b.Fatalf("%s gave %d events", query, len(p.Events))
		}
	}
	c := dial(b, g.url)
	each("subscribe-last=50", func(b *testing.B, _ int) {
		subscription, err := c.Subscribe(b.Context(), topic, client.Reader{Last: 50, Limit: 50, OnBatch: ignore})
		must(b, err)
		must(b, subscription.Wait())
	})
	each("get-last=50", func(b *testing.B, _ int) { get(b, "?last=50", 50) })
	each("get-oldest=50", func(b *testing.B, _ int) { get(b, "?limit=50", 50) })
	for _, limit := range []int{50, 1000} {
		each(fmt.Sprint("scroll-by=", limit), func(b *testing.B, n int) {
			get(b, fmt.Sprintf("?before=%d&limit=%d", events+1-n*limit%events, limit), limit)
		})
	}
}

func ignore([]ackproto.Event, ackproto.Position) error { return nil }

// onOneNodeAndTwo runs bench on a gateway that is alone, and on two that share three NATS servers.
func onOneNodeAndTwo(b *testing.B, name, yaml string, bench func(b *testing.B, first, second *gateway)) {
	b.Run(name+"/alone", func(b *testing.B) {
		g := newGateway(b, yaml).start()
		bench(b, g, g)
	})
	b.Run(name+"/cluster", func(b *testing.B) {
		url := startNATS(b).url
		bench(b, newGateway(b, yaml, "--nats-url", url).start(), newGateway(b, yaml, "--nats-url", url).start())
	})
}

// Vehicles are published on one node, and watched on the other by 100 readers with
// a box each. In an operation every vehicle moves, and every reader has all its news.
func BenchmarkViews(b *testing.B) {
	const side, perRequest = 10, 1000
	for _, vehicles := range []int{1000, 100_000} {
		onOneNodeAndTwo(b, fmt.Sprint(vehicles), "topics: [{match: fleet, policy: latest}]", func(b *testing.B, writing, reading *gateway) {
			var due sync.WaitGroup
			for box := range side * side {
				west, south := float64(box%side), float64(box/side)
				_, err := dial(b, reading.url).Subscribe(b.Context(), "fleet", client.Reader{
					View:    ackproto.View{BBox: []float64{west, south, west + 1, south + 1}},
					OnEvent: func(ackproto.Event, ackproto.Position) error { due.Done(); return nil },
				})
				must(b, err)
			}
			publisher, round := dial(b, writing.url), 0
			moveAll := func() {
				round++
				due.Add(vehicles)
				var events []ackproto.Event
				for v := range vehicles { // each stays within one box
					data := fmt.Appendf(nil, `{"lon":%d.5%03d,"lat":%d.5%05d,"note":"%090d"}`, v%side, round%1000, v/side%side, v, round)
					if events = append(events, ackproto.Event{Key: fmt.Sprint(v), Data: data}); len(events) == perRequest {
						_, err := publisher.Publish(b.Context(), "fleet", events...)
						must(b, err)
						events = events[:0]
					}
				}
				due.Wait()
			}
			moveAll()
			reportWriting, reportReading := writing.watchCPU(b), reading.watchCPU(b)
			for b.Loop() {
				moveAll()
			}
			b.ReportMetric(float64(b.N*vehicles)/b.Elapsed().Seconds(), "updates/s")
			if reportReading(b.N*vehicles, "update"); writing != reading {
				reportWriting(b.N*vehicles, "update-on-writer")
			}
			reading.reportMemory(b, "peak-MiB")
		})
	}
}

// In an operation the members, whose sockets are open and alternate between the
// nodes, all join a new room. It lasts until 100 of them have each learnt of all.
func BenchmarkPresence(b *testing.B) {
	const watchers = 100
	secret := rand.Text() + rand.Text()
	b.Setenv("GATEWAY_JWT_SECRET", secret)
	for _, members := range []int{100, 10_000} {
		onOneNodeAndTwo(b, fmt.Sprint(members), "topics: [{match: '*', policy: disconnect, presence: true}]", func(b *testing.B, first, second *gateway) {
			clients := make([]*client.Client, members)
			for i := range clients {
				token, err := auth.Claims{Subject: fmt.Sprint("user-", i), ExpiresAt: time.Now().Add(time.Hour), Subscribe: []string{"*"}}.Sign(secret)
				must(b, err)
				clients[i], err = client.Dial(b.Context(), []*gateway{first, second}[i%2].url, client.Options{Token: client.StaticToken(token)})
				must(b, err)
				b.Cleanup(clients[i].Close)
			}
			report := first.watchCPU(b)
			for n := 0; b.Loop(); n++ {
				room := fmt.Sprint("room.", n)
				var lists []*client.Subscription
				for _, c := range clients[:watchers] {
					list, err := c.Subscribe(b.Context(), room+ackproto.PresenceSuffix, client.Reader{Limit: members, OnBatch: ignore})
					must(b, err)
					lists = append(lists, list)
				}
				share(b, members, slices.Repeat([]sender{func(n int) error {
					_, err := clients[n-1].Subscribe(b.Context(), room, client.Reader{OnBatch: ignore})
					return err
				}}, 64))
				for _, list := range lists {
					must(b, list.Wait())
				}
			}
			report(b.N*members, "join")
			first.reportMemory(b, "peak-MiB")
		})
	}
}

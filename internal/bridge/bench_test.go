//go:build unix

package bridge

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/hub"
)

// fleetReply makes records of 200 bytes, each of which differs between rounds.
func fleetReply(records, round int) []byte {
	body := append(make([]byte, 0, 201*records+100), `{"ttl":0,"data":{"bikes":[`...)
	for i := range records {
		body = fmt.Appendf(body, `{"bike_id":"%08x-689f-4e9c-9ef6","last_reported":%d,"current_range_meters":39000,`+
			`"lat":52.%06d,"lon":10.%06d,"is_reserved":false,"is_disabled":false,"vehicle_type_id":"scooter_20"},`,
			uint32(i)*2654435761, 1_700_000_000+round, (i+round)%1e6, i%1e6)
	}
	return append(body[:len(body)-1], "]}}"...)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPoll parses, compares and publishes one reply. Its CPU time is the
// whole process's, garbage collection included.
func BenchmarkPoll(b *testing.B) {
	for _, scenario := range []string{"new", "unchanged", "changed", "changed-with-ignore"} {
		for _, records := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(scenario, "/", records), func(b *testing.B) { benchmarkPoll(b, scenario, records) })
		}
	}
}

func benchmarkPoll(b *testing.B, scenario string, records int) {
	shape := httpsource.Shape{Records: "data.bikes", Key: "bike_id"}
	if scenario == "changed-with-ignore" {
		shape.Ignore = []string{"last_reported"}
	}
	parser, err := httpsource.NewParser(shape)
	check(b, err)
	var h *hub.Hub
	var w *writer
	emptyTopic := func() {
		if h != nil {
			h.Close()
		}
		var err error
		h, err = hub.New(hub.Options{Rules: []hub.Rule{latest}, Limits: hub.Limits{RetainedBytes: 2 << 30}})
		check(b, err)
		w = newWriter(Feed{Name: "bikes", Topic: topic}, h)
		w.topic, err = h.Source(topic, "bikes")
		check(b, err)
	}
	poll := func(body []byte) {
		reply, err := parser.Parse(body)
		check(b, err)
		_, err = w.apply(b.Context(), "", fetched{Reply: reply}, new(history), false)
		check(b, err)
	}
	emptyTopic()
	defer func() { h.Close() }()
	body := fleetReply(records, 0)
	poll(body)
	b.SetBytes(int64(len(body)))

	var cpu time.Duration
	for round := 1; b.Loop(); round++ {
		b.StopTimer()
		if scenario == "new" {
			emptyTopic()
		} else if scenario != "unchanged" {
			body = fleetReply(records, round)
		}
		runtime.GC()
		b.StartTimer()
		before := cpuTime()
		poll(body)
		cpu += cpuTime() - before
	}
	b.ReportMetric(float64(cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

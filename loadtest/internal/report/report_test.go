package report

import (
	"bytes"
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/loadtest/internal/load"
)

func rate(perSecond float64, notes ...string) load.Result {
	return load.Result{Figures: map[load.Figure]float64{load.DeliveryRate: perSecond}, Notes: notes}
}

func sample() *Report {
	burst := load.Workload{Name: "burst", About: "<a> & b", Figures: []load.Figure{load.DeliveryRate}}
	tls := load.Workload{Name: "tls", Figures: burst.Figures, Baseline: "burst"}
	burst.Targets = []load.Target{{Figure: load.DeliveryRate, Bound: 4, Times: "bun"}, {Figure: load.DeliveryRate, Bound: 1, Times: "nats"}}
	tls.Targets = []load.Target{{Figure: load.DeliveryRate, Bound: 0.5, Times: "burst"}, {Figure: load.DeliveryRate, Bound: 5e6}}
	r := new(Report)
	for _, perSecond := range []float64{30e6, 1e6, 20e6} {
		r.Add(burst, "gateway", rate(perSecond))
	}
	r.Add(burst, "bun", rate(4e6, load.NoteLoadBound))
	r.Add(burst, "nats", load.Result{Fault: "a hole"})
	r.Add(tls, "gateway", rate(5e6))
	return r
}

func TestTableGivesMediansRatiosTargetsAndRemarks(t *testing.T) {
	table := strings.Join(strings.Fields(sample().Table()), " ")
	for _, want := range []string{
		"| burst | deliveries a second | 20M | 4M* | failed | 5× bun |",
		"| tls | deliveries a second | 5M | | | 0.25× its burst |",
		"| burst | deliveries a second | at least 4× bun | 5× bun | met | | tls |",
		"| tls | deliveries a second | at least 0.5× burst | 0.25× burst | missed |",
		"| tls | deliveries a second | at least 5M | 5M | met |",
		"* burst on bun: " + load.NoteLoadBound,
		"* burst on nats: FAILED: a hole",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in\n%s", want, sample().Table())
		}
	}
}

func TestChartIsXMLWithBarsToScale(t *testing.T) {
	var svg bytes.Buffer
	if err := sample().WriteChart(&svg); err != nil {
		t.Fatal(err)
	}
	var parsed struct {
		Bars []struct {
			Width int `xml:"width,attr"`
		} `xml:"g>g>rect"`
	}
	if err := xml.Unmarshal(svg.Bytes(), &parsed); err != nil {
		t.Fatal(err)
	}
	var got []int
	for _, bar := range parsed.Bars {
		got = append(got, bar.Width)
	}
	if want := []int{longestBar, longestBar / 5, 0, longestBar / 4, longestBar}; !slices.Equal(got, want) {
		t.Fatalf("got bars of %v, want %v", got, want)
	}
}

func TestUnitsKeepThreeDigits(t *testing.T) {
	for want, got := range map[string]string{
		"0": count.format(0), "500": count.format(500), "1M": count.format(999_900), "3.61M": count.format(3_612_000),
		"54.3 ns": seconds.format(54.32e-9), "17.9 s": seconds.format(17.94), "100 ms": seconds.format(0.09999),
		"1010 KiB": size.format(1010 << 10), "-2 KiB": size.format(-2048),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryWorkloadsFiguresHaveAStyle(t *testing.T) {
	for _, workload := range slices.Concat(load.Headline, load.Features, []load.Workload{load.Custom}) {
		for _, figure := range workload.Figures {
			if _, ok := styles[figure]; !ok {
				t.Errorf("%s: %s has none", workload.Name, figure)
			}
		}
	}
}

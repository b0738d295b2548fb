package harness

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/spillway-gateway/spillway/ackproto"
)

// Metric returns the sum of a metric's series that have all the given labels, each
// written as name=value. A histogram gives its count. If no series fits, the test
// fails, so a misspelled name cannot pass for zero.
func (g *Gateway) Metric(name string, labels ...string) float64 {
	g.t.Helper()
	sum, found := 0.0, false
	for _, series := range g.series(name) {
		if hasLabels(series, labels) {
			found = true
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	if !found {
		g.t.Fatalf("the gateway has no metric %s%q", name, labels)
	}
	return sum
}

// AwaitMetric waits until Metric returns want.
func (g *Gateway) AwaitMetric(want float64, name string, labels ...string) {
	g.t.Helper()
	var got float64
	if !g.poll(func() bool { got = g.Metric(name, labels...); return got == want }) {
		g.t.Fatalf("%s%q is %v after %v, want %v", name, labels, got, g.patience, want)
	}
}

// Disconnects returns how many sockets have ended, for each cause that has occurred.
// A socket is counted before its client can see the close.
func (g *Gateway) Disconnects() map[ackproto.Cause]int {
	g.t.Helper()
	counts := make(map[ackproto.Cause]int)
	for _, series := range g.series("gateway_disconnects_total") {
		if count := int(series.GetCounter().GetValue()); count > 0 {
			counts[ackproto.Cause(series.GetLabel()[0].GetValue())] = count
		}
	}
	return counts
}

func (g *Gateway) series(name string) []*dto.Metric {
	g.t.Helper()
	text, err := g.fetch(http.MethodGet, "/metrics", nil)
	if err != nil {
		g.t.Fatalf("read the metrics: %v", err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		g.t.Fatalf("parse the metrics: %v", err)
	}
	return families[name].GetMetric()
}

func hasLabels(series *dto.Metric, labels []string) bool {
	for _, label := range labels {
		name, value, _ := strings.Cut(label, "=")
		if !slices.ContainsFunc(series.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName() == name && l.GetValue() == value }) {
			return false
		}
	}
	return true
}

package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/spillway-gateway/spillway/hub"
)

var (
	published = prometheus.NewDesc("gateway_published_total", "Events published.", []string{"rule"}, nil)
	offered   = prometheus.NewDesc("gateway_offered_total", "Events offered to subscriptions.", []string{"rule"}, nil)
	outcomes  = prometheus.NewDesc("gateway_outcomes_total", "Offered events, by what became of them.", []string{"rule", "outcome"}, nil)
	topics    = prometheus.NewDesc("gateway_topics", "Topics in memory.", nil, nil)
	retained  = prometheus.NewDesc("gateway_retained_bytes", "Bytes that count against limits.retained_bytes.", nil, nil)
)

// WatchHub adds the totals that the hub keeps. They are read at each scrape.
func (m *Metrics) WatchHub(h *hub.Hub) {
	descs := []*prometheus.Desc{published, offered, outcomes, topics, retained}
	m.registry.MustRegister(collector{descs, func(out chan<- prometheus.Metric) {
		for _, counts := range h.Counts() {
			out <- prometheus.MustNewConstMetric(published, prometheus.CounterValue, float64(counts.Published), counts.Rule)
			out <- prometheus.MustNewConstMetric(offered, prometheus.CounterValue, float64(counts.Offered), counts.Rule)
			for outcome, events := range counts.Outcomes {
				out <- prometheus.MustNewConstMetric(outcomes, prometheus.CounterValue, float64(events), counts.Rule, outcome)
			}
		}
		usage := h.Usage()
		out <- prometheus.MustNewConstMetric(topics, prometheus.GaugeValue, float64(usage.Topics))
		out <- prometheus.MustNewConstMetric(retained, prometheus.GaugeValue, float64(usage.RetainedBytes))
	}})
}

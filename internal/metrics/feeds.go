package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/spillway-gateway/spillway/feed"
	"github.com/spillway-gateway/spillway/internal/bridge"
)

func feedDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("gateway_feed_"+name, help, append([]string{"feed"}, labels...), nil)
}

var (
	feedState       = feedDesc("state", "1 for the state that the feed is in, 0 for the others.", "state")
	feedKeys        = feedDesc("keys", "The feed's keys, by whether they are up to date.", "coverage")
	feedLastSuccess = feedDesc("last_success_timestamp_seconds", "Unix time of the last good poll, or 0.")
	feedLeftOut     = feedDesc("left_out_records", "Records left out of the last good reply.", "reason")
	feedPolls       = feedDesc("polls_total", "This node's polls, by how they ended.", "outcome")
	feedPublished   = feedDesc("published_total", "Events that this node's polls have sent to the topic.")
)

// WatchFeeds adds each feed's health, read at each scrape.
func (m *Metrics) WatchFeeds(feeds *bridge.Bridge) {
	descs := []*prometheus.Desc{feedState, feedKeys, feedLastSuccess, feedLeftOut, feedPolls, feedPublished}
	m.registry.MustRegister(collector{descs, func(out chan<- prometheus.Metric) {
		for _, status := range feeds.Summaries() {
			collectFeed(out, &status)
		}
	}})
}

func collectFeed(out chan<- prometheus.Metric, s *bridge.Status) {
	byLabel := func(desc *prometheus.Desc, kind prometheus.ValueType, values map[string]float64) {
		for label, value := range values {
			out <- prometheus.MustNewConstMetric(desc, kind, value, s.Name, label)
		}
	}
	states := map[string]float64{string(feed.Starting): 0, string(feed.Live): 0, string(feed.Silent): 0}
	states[string(s.State)] = 1
	byLabel(feedState, prometheus.GaugeValue, states)
	byLabel(feedKeys, prometheus.GaugeValue, map[string]float64{
		"covered": float64(s.Covered), "not_covered": float64(s.NotCoveredCount), "refused": float64(s.RefusedCount),
	})
	byLabel(feedLeftOut, prometheus.GaugeValue, map[string]float64{"keyless": float64(s.Keyless), "duplicate": float64(s.Duplicates)})
	byLabel(feedPolls, prometheus.CounterValue, map[string]float64{
		"ok": float64(s.Polls.OK), "failed": float64(s.Polls.Failed), "refused": float64(s.Polls.Refused), "skipped": float64(s.Polls.Skipped),
	})
	out <- prometheus.MustNewConstMetric(feedLastSuccess, prometheus.GaugeValue, float64(s.LastSuccess)/1000, s.Name)
	out <- prometheus.MustNewConstMetric(feedPublished, prometheus.CounterValue, float64(s.Published), s.Name)
}

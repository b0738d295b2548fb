package server

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	reloadApplied = "applied"
	reloadRefused = "refused"
)

// processMetrics count what happens around the gateway, which adds its own to the registry.
type processMetrics struct {
	registry     *prometheus.Registry
	acceptErrors prometheus.Counter
	reloads      *prometheus.CounterVec
	reloadFailed prometheus.Gauge
}

func newProcessMetrics() processMetrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	m := processMetrics{
		registry:     registry,
		acceptErrors: with.NewCounter(prometheus.CounterOpts{Name: "gateway_accept_errors_total", Help: "Failures to accept a connection, such as for lack of file descriptors."}),
		reloads:      with.NewCounterVec(prometheus.CounterOpts{Name: "gateway_reloads_total", Help: "Reloads of the config, by how they ended."}, []string{"outcome"}),
		reloadFailed: with.NewGauge(prometheus.GaugeOpts{Name: "gateway_last_reload_failed", Help: "1 from a refused reload until one is applied."}),
	}
	m.reloads.WithLabelValues(reloadApplied)
	m.reloads.WithLabelValues(reloadRefused)
	return m
}

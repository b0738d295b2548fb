package target

import (
	"context"
	"fmt"
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/loadtest/internal/ws"
)

// Vitals is what a gateway's metrics say of it.
type Vitals struct {
	Connections int                    `json:"connections"`
	Goroutines  int                    `json:"goroutines"`
	Descriptors int                    `json:"descriptors"`
	Resident    int                    `json:"resident_bytes"`
	Disconnects map[ackproto.Cause]int `json:"disconnects"` // only causes that have occurred
}

// Vitals reads a gateway's metrics.
func (s *Server) Vitals(ctx context.Context) (Vitals, error) {
	response, err := s.Get(ctx, "/metrics")
	if err != nil {
		return Vitals{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return Vitals{}, fmt.Errorf("reading metrics: %w", ws.Refusal(response))
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return Vitals{}, fmt.Errorf("reading metrics: %w", err)
	}
	vitals := Vitals{Disconnects: map[ackproto.Cause]int{}}
	for name, gauge := range map[string]*int{
		"gateway_connections":           &vitals.Connections,
		"go_goroutines":                 &vitals.Goroutines,
		"process_open_fds":              &vitals.Descriptors,
		"process_resident_memory_bytes": &vitals.Resident,
	} {
		metrics := families[name].GetMetric()
		if len(metrics) != 1 {
			return Vitals{}, fmt.Errorf("the gateway's metrics lack %s", name)
		}
		*gauge = int(metrics[0].GetGauge().GetValue())
	}
	for _, metric := range families["gateway_disconnects_total"].GetMetric() {
		if count := int(metric.GetCounter().GetValue()); count > 0 {
			vitals.Disconnects[ackproto.Cause(metric.GetLabel()[0].GetValue())] = count
		}
	}
	return vitals, nil
}

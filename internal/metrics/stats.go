package metrics

// Stats are the few metrics that the console charts.
type Stats struct {
	Connections int               `json:"connections"`
	Disconnects map[string]uint64 `json:"disconnects"`
	CatchUp     Histogram         `json:"catch_up"`
}

// A Histogram is the sum over all rules.
type Histogram struct {
	Count      uint64   `json:"count"`
	SumSeconds float64  `json:"sum_seconds"`
	Buckets    []Bucket `json:"buckets"`
}

// A Bucket counts the observations of up to Limit seconds.
type Bucket struct {
	Limit float64 `json:"le"`
	Count uint64  `json:"count"`
}

// Stats returns the present values.
func (m *Metrics) Stats() (Stats, error) {
	stats := Stats{Disconnects: map[string]uint64{}}
	for _, limit := range secondsBuckets {
		stats.CatchUp.Buckets = append(stats.CatchUp.Buckets, Bucket{Limit: limit})
	}
	families, err := m.registry.Gather()
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			switch family.GetName() {
			case "gateway_connections":
				stats.Connections = int(metric.GetGauge().GetValue())
			case "gateway_disconnects_total":
				stats.Disconnects[metric.GetLabel()[0].GetValue()] = uint64(metric.GetCounter().GetValue())
			case "gateway_catch_up_seconds":
				histogram := metric.GetHistogram()
				stats.CatchUp.Count += histogram.GetSampleCount()
				stats.CatchUp.SumSeconds += histogram.GetSampleSum()
				for i, bucket := range histogram.GetBucket() {
					stats.CatchUp.Buckets[i].Count += bucket.GetCumulativeCount()
				}
			}
		}
	}
	return stats, err
}

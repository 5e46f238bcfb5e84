package api

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A Sample reports one figure, as weir_NAME. It is a counter if the name ends in _total, and otherwise a gauge.
type Sample func(name, help string, value float64)

// Measure calls report for each scrape of /metrics. Anyone may read those, so report totals only.
func (s *Server) Measure(report func(Sample)) { s.metrics.MustRegister(collector(report)) }

// Bit is a condition as a metric's value.
func Bit(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

func (s *Server) mountMetrics() {
	s.metrics.MustRegister(collectors.NewBuildInfoCollector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.HandleOpen("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
}

type collector func(Sample)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	c(func(name, help string, value float64) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("weir_"+name, help, nil, nil), kind, value)
	})
}

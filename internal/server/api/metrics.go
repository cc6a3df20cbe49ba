package api

import (
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/share"
	"github.com/slowdoor/slowdoor/metrics"
)

// serverMetrics are the figures that any program has, and those of the server alone. No
// label holds a user or an address, since /metrics needs no token.
type serverMetrics struct {
	exporter  http.Handler
	collector *metrics.Collector
	shed      *prometheus.CounterVec
}

func newMetrics(a *app.App) *serverMetrics {
	registry, collector := prometheus.NewRegistry(), metrics.NewCollector()
	registry.MustRegister(collector, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)

	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "slowdoor_config_last_reload_successful",
		Help: "0 if the last reload failed, and otherwise 1.",
	}, func() float64 { return oneIf(!a.ReloadFailed()) })
	add.NewCounterFunc(prometheus.CounterOpts{
		Name: "slowdoor_log_dropped_lines_total",
		Help: "Log lines that were over their bound, or that the log's reader did not take.",
	}, func() float64 { return float64(logs.Dropped(a.Log)) })

	shed := add.NewCounterVec(prometheus.CounterOpts{
		Name: "slowdoor_connections_shed_total",
		Help: "Connections that were closed to make room.",
	}, []string{"listener", "reason"})
	return &serverMetrics{promhttp.HandlerFor(withoutEmptySites(registry), promhttp.HandlerOpts{MaxRequestsInFlight: 8}), collector, shed}
}

// withoutEmptySites leaves the label site out of the top level's series.
func withoutEmptySites(g prometheus.Gatherer) prometheus.Gatherer {
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := g.Gather()
		for _, family := range families {
			for _, m := range family.Metric {
				// The list belongs to the counter, so it is copied.
				m.Label = slices.DeleteFunc(slices.Clone(m.Label), func(l *dto.LabelPair) bool { return l.GetName() == "site" && l.GetValue() == "" })
			}
		}
		return families, err
	})
}

// SheddingCounter starts a listener's series at zero, and returns what counts in them.
func (m *serverMetrics) SheddingCounter(listener string) func(share.Shedding) {
	count := func(s share.Shedding) { m.shed.WithLabelValues(listener, s.For.String()).Add(float64(s.Count)) }
	count(share.Shedding{For: share.Connections})
	count(share.Shedding{For: share.RequestMemory})
	return count
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// serveMetrics first has the collector start the series of any guard or limit that a reload has added.
func (a *API) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	state := a.app.Current()
	for _, site := range state.Sites {
		for _, g := range site.Guards {
			if !site.IsBuiltIn { // most servers never hear from PAM
				a.collector.AddGuard(g.Guard, site.Name)
			}
		}
	}
	for _, l := range state.Limits {
		a.collector.AddLimiter(l.Limiter)
	}
	a.exporter.ServeHTTP(w, r)
	return nil
}

// Count takes in the event of a guard or a limiter.
func (m *serverMetrics) Count(e slowdoor.Event) { m.collector.Observe(e) }

// Package metrics serves the server's figures to Prometheus. No label holds a
// user or an address, since /metrics needs no token.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/slowdoor/slowdoor"
)

// Metrics are one server's.
type Metrics struct {
	Handler http.Handler

	attempts, refusals, lapses, locks, demotions, signals *prometheus.CounterVec
	limited, delayed                                      *prometheus.CounterVec
	reloaded                                              prometheus.Gauge
}

// New returns the metrics of a server on a store.
func New(store *slowdoor.Store) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)

	add.NewCounterFunc(prometheus.CounterOpts{
		Name: "slowdoor_login_limiter_backend_failures_total",
		Help: "Calls that Valkey has not served, or writes that the disk has refused.",
	}, func() float64 { return float64(store.Health().Failures) })
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "slowdoor_store_up",
		Help: "0 while Valkey is down or the state file cannot be written, and otherwise 1.",
	}, func() float64 { return oneIf(!store.Health().Down) })
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		Handler:   promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		attempts:  counter("slowdoor_login_attempts_total", "Attempts that were admitted and settled.", "guard", "lane", "outcome"),
		refusals:  counter("slowdoor_login_refusals_total", "Attempts that were refused.", "guard", "reason", "dry_run"),
		lapses:    counter("slowdoor_login_lapses_total", "Attempts that were never settled.", "guard"),
		locks:     counter("slowdoor_login_locks_total", "Locks and waits that began.", "guard", "rule", "dry_run"),
		demotions: counter("slowdoor_login_demotions_total", "Demotions that began.", "guard", "rule", "dry_run"),
		signals:   counter("slowdoor_login_signals_total", "Signals that started.", "guard", "signal"),
		limited:   counter("slowdoor_limit_refusals_total", "Requests that a limit refused.", "limit", "reason", "dry_run"),
		delayed:   counter("slowdoor_limit_delays_total", "Requests that a limit delayed.", "limit", "dry_run"),
		reloaded: add.NewGauge(prometheus.GaugeOpts{
			Name: "slowdoor_config_last_reload_successful",
			Help: "0 if the last reload failed, and otherwise 1.",
		}),
	}
	m.Reloaded(true)
	return m
}

// Reloaded records how the last reload went.
func (m *Metrics) Reloaded(ok bool) { m.reloaded.Set(oneIf(ok)) }

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

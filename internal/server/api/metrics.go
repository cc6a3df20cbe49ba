package api

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/share"
)

// metrics are the server's figures for Prometheus. No label holds a user or an
// address, since /metrics needs no token.
type metrics struct {
	exporter http.Handler

	attempts, refusals, lapses, locks, demotions, signals *prometheus.CounterVec
	limited, delayed, shed                                *prometheus.CounterVec
}

func newMetrics(a *app.App) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)

	add.NewCounterFunc(prometheus.CounterOpts{
		Name: "slowdoor_login_limiter_backend_failures_total",
		Help: "Calls that Valkey has not served, or writes that the disk has refused.",
	}, func() float64 { return float64(a.Store.Health().Failures) })
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "slowdoor_store_up",
		Help: "0 while Valkey is down or the state file cannot be written, and otherwise 1.",
	}, func() float64 { return oneIf(!a.Store.Health().Down) })
	add.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "slowdoor_config_last_reload_successful",
		Help: "0 if the last reload failed, and otherwise 1.",
	}, func() float64 { return oneIf(!a.ReloadFailed()) })
	add.NewCounterFunc(prometheus.CounterOpts{
		Name: "slowdoor_log_dropped_lines_total",
		Help: "Log lines that were over their bound, or that the log's reader did not take.",
	}, func() float64 { return float64(logs.Dropped(a.Log)) })

	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		exporter:  promhttp.HandlerFor(withoutEmptySites(registry), promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		attempts:  counter("slowdoor_login_attempts_total", "Attempts that were admitted and settled.", "site", "guard", "lane", "outcome"),
		refusals:  counter("slowdoor_login_refusals_total", "Attempts that were refused.", "site", "guard", "reason", "dry_run"),
		lapses:    counter("slowdoor_login_lapses_total", "Attempts that were never settled.", "site", "guard"),
		locks:     counter("slowdoor_login_locks_total", "Locks and waits that began.", "site", "guard", "rule", "dry_run"),
		demotions: counter("slowdoor_login_demotions_total", "Demotions that began.", "site", "guard", "rule", "dry_run"),
		signals:   counter("slowdoor_login_signals_total", "Signals that started.", "site", "guard", "signal"),
		limited:   counter("slowdoor_limit_refusals_total", "Requests that a limit refused.", "limit", "reason", "dry_run"),
		delayed:   counter("slowdoor_limit_delays_total", "Requests that a limit delayed.", "limit", "dry_run"),
		shed:      counter("slowdoor_connections_shed_total", "Connections that were closed to make room.", "listener", "reason"),
	}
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
func (m *metrics) SheddingCounter(listener string) func(share.Shedding) {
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

var (
	outcomes = map[slowdoor.EventKind]string{
		slowdoor.EventLoginSucceeded: "success", slowdoor.EventLoginFailed: "failure", slowdoor.EventLoginCanceled: "cancel", slowdoor.EventLoginInconclusive: "inconclusive",
		slowdoor.EventLoginPending: "pending", slowdoor.EventLoginHeld: "held",
	}
	lanes   = []slowdoor.Lane{slowdoor.LaneDevice, slowdoor.LaneKnown, slowdoor.LaneChallenged, slowdoor.LaneSuspect, slowdoor.LaneStranger}
	signals = []slowdoor.EventKind{slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess}

	guardReasons = []slowdoor.Reason{
		slowdoor.ReasonLocked, slowdoor.ReasonBusy, slowdoor.ReasonChallenge, slowdoor.ReasonBlocked, slowdoor.ReasonFull, slowdoor.ReasonUnavailable,
	}
	limitReasons = []slowdoor.Reason{slowdoor.ReasonLimited, slowdoor.ReasonFull, slowdoor.ReasonUnavailable}
)

// serveMetrics first starts every series that the settings allow for at zero,
// because Prometheus cannot see the rise of a counter that first appears at 1.
func (a *API) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	state := a.app.Current()
	for _, site := range state.Sites {
		for _, g := range site.Guards {
			if !site.IsBuiltIn { // most servers never hear from PAM
				a.startGuard(site.Name, &g.Settings)
			}
		}
	}
	for _, l := range state.Limits {
		a.startLimit(&l.Config)
	}
	a.exporter.ServeHTTP(w, r)
	return nil
}

func (m *metrics) startGuard(site string, cfg *slowdoor.Config) {
	m.lapses.WithLabelValues(site, cfg.Name)
	for _, outcome := range outcomes {
		for _, lane := range lanes {
			m.attempts.WithLabelValues(site, cfg.Name, string(lane), outcome)
		}
	}
	for _, reason := range guardReasons {
		m.refusals.WithLabelValues(site, cfg.Name, string(reason), strconv.FormatBool(cfg.DryRun))
	}
	for _, signal := range signals {
		m.signals.WithLabelValues(site, cfg.Name, string(signal))
	}
	for _, r := range cfg.Policy.Rules {
		if r.Demote { // a guard's dry run still demotes
			m.demotions.WithLabelValues(site, cfg.Name, r.Name, strconv.FormatBool(r.DryRun))
		} else {
			m.locks.WithLabelValues(site, cfg.Name, r.Name, strconv.FormatBool(r.DryRun || cfg.DryRun))
		}
	}
}

func (m *metrics) startLimit(cfg *slowdoor.LimitConfig) {
	dryRun := strconv.FormatBool(cfg.DryRun)
	m.delayed.WithLabelValues(cfg.Name, dryRun)
	for _, reason := range limitReasons {
		m.limited.WithLabelValues(cfg.Name, string(reason), dryRun)
	}
}

// Count takes in the event of a guard or a limiter.
func (m *metrics) Count(e slowdoor.Event) {
	dryRun := strconv.FormatBool(e.DryRun)
	switch e.Kind {
	case slowdoor.EventLoginSucceeded, slowdoor.EventLoginFailed, slowdoor.EventLoginCanceled, slowdoor.EventLoginInconclusive,
		slowdoor.EventLoginPending, slowdoor.EventLoginHeld:
		m.attempts.WithLabelValues(e.Site, e.Guard, string(e.Lane), outcomes[e.Kind]).Inc()
	case slowdoor.EventLoginRefused:
		m.refusals.WithLabelValues(e.Site, e.Guard, string(e.Reason), dryRun).Inc()
	case slowdoor.EventLoginLapsed:
		m.lapses.WithLabelValues(e.Site, e.Guard).Inc()
	case slowdoor.EventLocked:
		m.locks.WithLabelValues(e.Site, e.Guard, e.Rule, dryRun).Inc()
	case slowdoor.EventDemoted:
		m.demotions.WithLabelValues(e.Site, e.Guard, e.Rule, dryRun).Inc()
	case slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess:
		m.signals.WithLabelValues(e.Site, e.Guard, string(e.Kind)).Inc()
	case slowdoor.EventRequestRefused:
		m.limited.WithLabelValues(e.Limit, string(e.Reason), dryRun).Inc()
	case slowdoor.EventRequestDelayed:
		m.delayed.WithLabelValues(e.Limit, dryRun).Inc()
	}
}

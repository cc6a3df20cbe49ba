// Package metrics gives Prometheus the figures of a program's own guards and limiters.
// The server's /metrics comes from the same collector, so the alert rules and the Grafana
// dashboard in the directory monitoring work for both. docs/monitoring.md lists the series.
//
// No label holds a user, an address or a limit's key.
package metrics

import (
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/cores"
)

// A Collector is a [prometheus.Collector]. Make [Collector.Observe] the OnEvent of each guard
// and limiter, and then pass that to [Collector.AddGuard] or [Collector.AddLimiter]. It is safe
// for concurrent use.
type Collector struct {
	attempts, refusals, lapses, locks, demotions, signals *prometheus.CounterVec
	limited, delayed                                      *prometheus.CounterVec
	storeUp, storeFailures                                *prometheus.Desc

	sites    siteSet
	bySeries cores.Map[series, *count] // the vectors' own lookup takes a lock

	mu     sync.Mutex
	stores map[*slowdoor.Store]bool
}

// NewCollector returns a collector, which still has to be registered.
func NewCollector() *Collector {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Collector{
		attempts:  counter("slowdoor_login_attempts_total", "Attempts that were admitted and settled.", "site", "guard", "lane", "outcome"),
		refusals:  counter("slowdoor_login_refusals_total", "Attempts that were refused.", "site", "guard", "reason", "dry_run"),
		lapses:    counter("slowdoor_login_lapses_total", "Attempts that were never settled.", "site", "guard"),
		locks:     counter("slowdoor_login_locks_total", "Locks and waits that began.", "site", "guard", "rule", "dry_run"),
		demotions: counter("slowdoor_login_demotions_total", "Demotions that began.", "site", "guard", "rule", "dry_run"),
		signals:   counter("slowdoor_login_signals_total", "Signals that started.", "site", "guard", "signal"),
		limited:   counter("slowdoor_limit_refusals_total", "Requests that a limit refused.", "limit", "reason", "dry_run"),
		delayed:   counter("slowdoor_limit_delays_total", "Requests that a limit delayed.", "limit", "dry_run"),

		storeUp: prometheus.NewDesc("slowdoor_store_up", "0 while the store is down or its state file cannot be written, and otherwise 1.", nil, nil),
		storeFailures: prometheus.NewDesc("slowdoor_login_limiter_backend_failures_total",
			"Calls that the store has not served, or writes that the disk has refused.", nil, nil),
		stores: map[*slowdoor.Store]bool{},
	}
}

var (
	outcomes = map[slowdoor.EventKind]string{
		slowdoor.EventLoginSucceeded: "success", slowdoor.EventLoginFailed: "failure", slowdoor.EventLoginCanceled: "cancel",
		slowdoor.EventLoginInconclusive: "inconclusive", slowdoor.EventLoginPending: "pending", slowdoor.EventLoginHeld: "held",
	}
	lanes   = []slowdoor.Lane{slowdoor.LaneDevice, slowdoor.LaneKnown, slowdoor.LaneChallenged, slowdoor.LaneSuspect, slowdoor.LaneStranger}
	signals = []slowdoor.EventKind{slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess}

	guardReasons = []slowdoor.Reason{
		slowdoor.ReasonLocked, slowdoor.ReasonBusy, slowdoor.ReasonChallenge, slowdoor.ReasonBlocked, slowdoor.ReasonFull, slowdoor.ReasonUnavailable,
	}
	limitReasons = []slowdoor.Reason{slowdoor.ReasonLimited, slowdoor.ReasonFull, slowdoor.ReasonUnavailable}
)

// AddGuard reports the health of a guard's store, and starts the guard's series at zero.
// Prometheus cannot see the rise of a counter that first appears at 1, so an alert would miss
// the first attack. Call it again after adding a rule.
//
// If the guard's logins have a [slowdoor.Login.Site], list the sites.
func (c *Collector) AddGuard(guard *slowdoor.Guard, sites ...string) {
	cfg := guard.Config()
	c.addStore(cfg.Store)
	if len(sites) == 0 {
		sites = []string{""}
	}
	for _, site := range sites {
		c.startGuard(&cfg, c.sites.add(site))
	}
}

func (c *Collector) startGuard(cfg *slowdoor.Config, site string) {
	c.lapses.WithLabelValues(site, cfg.Name)
	for _, outcome := range outcomes {
		for _, lane := range lanes {
			c.attempts.WithLabelValues(site, cfg.Name, string(lane), outcome)
		}
	}
	for _, reason := range guardReasons {
		c.refusals.WithLabelValues(site, cfg.Name, string(reason), strconv.FormatBool(cfg.DryRun))
	}
	for _, signal := range signals {
		c.signals.WithLabelValues(site, cfg.Name, string(signal))
	}
	for _, r := range cfg.Policy.Rules {
		if r.Demote { // a guard's dry run still demotes
			c.demotions.WithLabelValues(site, cfg.Name, r.Name, strconv.FormatBool(r.DryRun))
		} else {
			c.locks.WithLabelValues(site, cfg.Name, r.Name, strconv.FormatBool(r.DryRun || cfg.DryRun))
		}
	}
}

// AddLimiter is [Collector.AddGuard] for a limiter. Its label is its name.
func (c *Collector) AddLimiter(limiter *slowdoor.Limiter) {
	cfg := limiter.Config()
	c.addStore(cfg.Store)
	dryRun := strconv.FormatBool(cfg.DryRun)
	c.delayed.WithLabelValues(cfg.Name, dryRun)
	for _, reason := range limitReasons {
		c.limited.WithLabelValues(cfg.Name, string(reason), dryRun)
	}
}

func (c *Collector) addStore(store *slowdoor.Store) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stores[store] = true
}

// Observe counts the event of a guard or a limiter.
//
// An event's site becomes a label. There is room for 1,024 sites besides those given to
// [Collector.AddGuard], and further ones are counted under the empty label.
func (c *Collector) Observe(e slowdoor.Event) {
	s := series{site: c.sites.label(e.Site), owner: e.Guard, dryRun: e.DryRun}
	switch e.Kind {
	case slowdoor.EventLoginSucceeded, slowdoor.EventLoginFailed, slowdoor.EventLoginCanceled, slowdoor.EventLoginInconclusive,
		slowdoor.EventLoginPending, slowdoor.EventLoginHeld:
		s.detail = string(e.Lane)
	case slowdoor.EventLoginRefused:
		s.detail = string(e.Reason)
	case slowdoor.EventLocked, slowdoor.EventDemoted:
		s.detail = e.Rule
	case slowdoor.EventRequestRefused, slowdoor.EventRequestDelayed:
		s.site, s.owner, s.detail = "", e.Limit, string(e.Reason)
	case slowdoor.EventLoginLapsed, slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess:
	default:
		return
	}
	s.kind = e.Kind
	c.bySeries.Get(s, func() *count { return &count{series: c.counterOf(s)} }).unreported.Increment()
}

// A count gathers the events of a series until Prometheus asks.
type count struct {
	unreported cores.Counter
	series     prometheus.Counter
}

// A series is all that tells one event's counter from another's.
type series struct {
	kind                slowdoor.EventKind
	detail, owner, site string // the detail is a lane, a reason or a rule
	dryRun              bool
}

func (c *Collector) counterOf(s series) prometheus.Counter {
	dryRun := strconv.FormatBool(s.dryRun)
	switch s.kind {
	case slowdoor.EventLoginRefused:
		return c.refusals.WithLabelValues(s.site, s.owner, s.detail, dryRun)
	case slowdoor.EventLoginLapsed:
		return c.lapses.WithLabelValues(s.site, s.owner)
	case slowdoor.EventLocked:
		return c.locks.WithLabelValues(s.site, s.owner, s.detail, dryRun)
	case slowdoor.EventDemoted:
		return c.demotions.WithLabelValues(s.site, s.owner, s.detail, dryRun)
	case slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess:
		return c.signals.WithLabelValues(s.site, s.owner, string(s.kind))
	case slowdoor.EventRequestRefused:
		return c.limited.WithLabelValues(s.owner, s.detail, dryRun)
	case slowdoor.EventRequestDelayed:
		return c.delayed.WithLabelValues(s.owner, dryRun)
	default:
		return c.attempts.WithLabelValues(s.site, s.owner, s.detail, outcomes[s.kind])
	}
}

func (c *Collector) counters() []*prometheus.CounterVec {
	return []*prometheus.CounterVec{c.attempts, c.refusals, c.lapses, c.locks, c.demotions, c.signals, c.limited, c.delayed}
}

// Describe is for Prometheus's registry.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, counter := range c.counters() {
		counter.Describe(out)
	}
	out <- c.storeUp
	out <- c.storeFailures
}

// Collect is for Prometheus's registry. It does not wait for a store.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	c.reportCounts()
	for _, counter := range c.counters() {
		counter.Collect(out)
	}
	if up, failures, hasStores := c.health(); hasStores {
		out <- prometheus.MustNewConstMetric(c.storeUp, prometheus.GaugeValue, up)
		out <- prometheus.MustNewConstMetric(c.storeFailures, prometheus.CounterValue, failures)
	}
}

// reportCounts holds the lock so that no other scrape misses the counts that it is moving.
func (c *Collector) reportCounts() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for n := range c.bySeries.Values {
		n.series.Add(float64(n.unreported.Take()))
	}
}

// health takes all the stores for one, which is down if any of them is.
func (c *Collector) health() (up, failures float64, hasStores bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	up = 1
	for store := range c.stores {
		health := store.Health()
		if failures += float64(health.Failures); health.Down {
			up = 0
		}
	}
	return up, failures, len(c.stores) > 0
}

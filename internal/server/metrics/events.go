package metrics

import (
	"strconv"

	"github.com/slowdoor/slowdoor"
)

// Prometheus cannot see the rise of a counter that first appears at 1, so each
// series that is known beforehand starts at zero.
var (
	outcomes = map[slowdoor.EventKind]string{slowdoor.EventLoginSucceeded: "success", slowdoor.EventLoginFailed: "failure", slowdoor.EventLoginCanceled: "cancel"}
	lanes    = []slowdoor.Lane{slowdoor.LaneDevice, slowdoor.LaneKnown, slowdoor.LaneChallenged, slowdoor.LaneSuspect, slowdoor.LaneStranger}
	signals  = []slowdoor.EventKind{slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess}

	guardReasons = []slowdoor.Reason{
		slowdoor.ReasonLocked, slowdoor.ReasonBusy, slowdoor.ReasonChallenge, slowdoor.ReasonBlocked, slowdoor.ReasonFull, slowdoor.ReasonUnavailable,
	}
	limitReasons = []slowdoor.Reason{slowdoor.ReasonLimited, slowdoor.ReasonFull, slowdoor.ReasonUnavailable}
)

// AddGuard starts a guard's counters.
func (m *Metrics) AddGuard(cfg *slowdoor.Config) {
	m.lapses.WithLabelValues(cfg.Name)
	for _, outcome := range outcomes {
		for _, lane := range lanes {
			m.attempts.WithLabelValues(cfg.Name, string(lane), outcome)
		}
	}
	for _, reason := range guardReasons {
		m.refusals.WithLabelValues(cfg.Name, string(reason), strconv.FormatBool(cfg.DryRun))
	}
	for _, signal := range signals {
		m.signals.WithLabelValues(cfg.Name, string(signal))
	}
	for _, r := range cfg.Policy.Rules {
		if r.Demote { // a guard's dry run still demotes
			m.demotions.WithLabelValues(cfg.Name, r.Name, strconv.FormatBool(r.DryRun))
		} else {
			m.locks.WithLabelValues(cfg.Name, r.Name, strconv.FormatBool(r.DryRun || cfg.DryRun))
		}
	}
}

// AddLimit starts a limit's counters.
func (m *Metrics) AddLimit(cfg *slowdoor.LimitConfig) {
	dryRun := strconv.FormatBool(cfg.DryRun)
	m.delayed.WithLabelValues(cfg.Name, dryRun)
	for _, reason := range limitReasons {
		m.limited.WithLabelValues(cfg.Name, string(reason), dryRun)
	}
}

// Count takes in the event of a guard or a limiter.
func (m *Metrics) Count(e slowdoor.Event) {
	dryRun := strconv.FormatBool(e.DryRun)
	switch e.Kind {
	case slowdoor.EventLoginSucceeded, slowdoor.EventLoginFailed, slowdoor.EventLoginCanceled:
		m.attempts.WithLabelValues(e.Guard, string(e.Lane), outcomes[e.Kind]).Inc()
	case slowdoor.EventLoginRefused:
		m.refusals.WithLabelValues(e.Guard, string(e.Reason), dryRun).Inc()
	case slowdoor.EventLoginLapsed:
		m.lapses.WithLabelValues(e.Guard).Inc()
	case slowdoor.EventLocked:
		m.locks.WithLabelValues(e.Guard, e.Rule, dryRun).Inc()
	case slowdoor.EventDemoted:
		m.demotions.WithLabelValues(e.Guard, e.Rule, dryRun).Inc()
	case slowdoor.EventSprayDetected, slowdoor.EventAccountAttacked, slowdoor.EventStuffingDetected, slowdoor.EventSuspiciousSuccess:
		m.signals.WithLabelValues(e.Guard, string(e.Kind)).Inc()
	case slowdoor.EventRequestRefused:
		m.limited.WithLabelValues(e.Limit, string(e.Reason), dryRun).Inc()
	case slowdoor.EventRequestDelayed:
		m.delayed.WithLabelValues(e.Limit, dryRun).Inc()
	}
}

// Package summary describes settings to people and to scripts.
package summary

import (
	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
)

// A Guard is a guard's settings, for the admin list and for check --json. The
// figure of a rule that the guard lacks is zero.
type Guard struct {
	Enabled              bool            `json:"enabled"`
	DryRun               bool            `json:"dry_run"`
	Backend              string          `json:"backend"`
	OnOutage             slowdoor.Outage `json:"on_outage"`
	MaxAttempts          int             `json:"max_attempts"`
	MaxAttemptsPerIP     int             `json:"max_attempts_per_ip"`
	MaxAttemptsPerSubnet int             `json:"max_attempts_per_subnet"`
	WindowSeconds        float64         `json:"window_seconds"`
	BackoffBaseSeconds   float64         `json:"backoff_base_seconds"`
	BackoffMaxSeconds    float64         `json:"backoff_max_seconds"`
	SubnetPrefixV4       int             `json:"subnet_prefix_v4"`
	SubnetPrefixV6       int             `json:"subnet_prefix_v6"`
	Rules                []Rule          `json:"rules"`
}

// A Rule is one of a guard's rules.
type Rule struct {
	Name             string          `json:"name"`
	By               slowdoor.By     `json:"by"`
	Lanes            []slowdoor.Lane `json:"lanes"`
	MaxFailures      int             `json:"max_failures,omitempty"`
	WindowSeconds    float64         `json:"window_seconds,omitempty"`
	LockSeconds      float64         `json:"lock_seconds,omitempty"`
	MaxLockSeconds   float64         `json:"max_lock_seconds,omitempty"`
	Free             int             `json:"free,omitempty"`
	WaitSeconds      float64         `json:"wait_seconds,omitempty"`
	DrainSeconds     float64         `json:"drain_seconds,omitempty"`
	OnLimit          string          `json:"on_limit"`
	ClearedBySuccess bool            `json:"cleared_by_success"`
	DryRun           bool            `json:"dry_run"`
}

// NewGuard summarises a guard, given its policy with the defaults filled in.
func NewGuard(cfg slowdoor.Config, policy *slowdoor.Policy, backend string) Guard {
	main := config.MainRule(policy)
	s := Guard{
		Enabled: !cfg.Disabled, DryRun: cfg.DryRun, Backend: backend, OnOutage: policy.OnOutage,
		MaxAttempts:        main.MaxFailures,
		WindowSeconds:      main.Window.Seconds(),
		BackoffBaseSeconds: main.Lock.Seconds(),
		BackoffMaxSeconds:  main.MaxLock.Seconds(),
		SubnetPrefixV4:     policy.SubnetPrefixV4,
		SubnetPrefixV6:     policy.SubnetPrefixV6,
	}
	for _, r := range policy.Rules {
		switch r.Name {
		case "ip":
			s.MaxAttemptsPerIP = r.MaxFailures
		case "subnet":
			s.MaxAttemptsPerSubnet = r.MaxFailures
		}
		onLimit := "refuse"
		if r.Demote {
			onLimit = "demote"
		}
		s.Rules = append(s.Rules, Rule{
			Name: r.Name, By: r.By, Lanes: r.Lanes,
			MaxFailures: r.MaxFailures, WindowSeconds: r.Window.Seconds(), LockSeconds: r.Lock.Seconds(), MaxLockSeconds: r.MaxLock.Seconds(),
			Free: r.Free, WaitSeconds: r.Wait.Seconds(), DrainSeconds: r.Drain.Seconds(),
			OnLimit: onLimit, ClearedBySuccess: r.ClearedBySuccess, DryRun: r.DryRun,
		})
	}
	return s
}

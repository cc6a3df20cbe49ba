package summary

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// Settings are a whole server's, as check prints them.
type Settings struct {
	Listen         string                  `json:"listen,omitempty"`
	Upstream       string                  `json:"upstream,omitempty"`
	APIListen      string                  `json:"api_listen"`
	Store          string                  `json:"store"`
	HistorySeconds int64                   `json:"history_seconds"` // 0 if it is off
	Logins         []Login                 `json:"logins"`
	Closed         []Closed                `json:"closed"`
	SignCookies    []string                `json:"sign_cookies,omitempty"`
	Limits         []Limit                 `json:"limits"`
	Lists          []config.ListFile       `json:"lists"`
	ForwardAuth    ForwardAuth             `json:"forward_auth"`
	Guards         map[string]CheckedGuard `json:"guards"`
	Sites          map[string]*Site        `json:"sites,omitempty"`
	Warnings       []string                `json:"warnings"`

	cfg      *config.Config
	policies map[string]*slowdoor.Policy
}

// A CheckedGuard is a guard with its worst cases: by lane, and for all the
// untrusted ones together.
type CheckedGuard struct {
	Guard
	WorstCase       map[string]WorstCase `json:"worst_case"`
	NamesPerAccount int                  `json:"names_per_account"`
	Site            *SiteCeiling         `json:"site_ceiling,omitempty"`
}

// ForwardAuth says whose address locks that endpoint applies, and on which routes.
type ForwardAuth struct {
	Guards []string `json:"guards"`
	Locks  []string `json:"locks"`
}

// A Limit is one budget, with all its routes.
type Limit struct {
	Name      string             `json:"name"`
	Match     []string           `json:"match"`
	Entries   []LimitEntry       `json:"entries,omitempty"` // only if one has when or except
	Rate      string             `json:"rate"`
	Key       gate.Key           `json:"key"`
	Algorithm slowdoor.Algorithm `json:"algorithm"`
	Zone      string             `json:"zone,omitempty"`
	Burst     int                `json:"burst,omitempty"`
	Delay     int                `json:"delay,omitempty"`
	NoDelay   bool               `json:"nodelay,omitempty"`
	OnOutage  slowdoor.Outage    `json:"on_outage"`
	Status    int                `json:"status"`
	DryRun    bool               `json:"dry_run"`
}

// A LimitEntry is some of a limit's routes, and what narrows them.
type LimitEntry struct {
	Match  []string `json:"match"`
	When   []string `json:"when,omitempty"`
	Except []string `json:"except,omitempty"`
}

func limitEntries(l gate.Limit) (entries []LimitEntry) {
	for _, s := range l.Scopes {
		entries = append(entries, LimitEntry{texts(s.Match), texts(s.When), s.Except.Written})
	}
	return entries
}

// New summarises settings that [config.Load] has accepted.
func New(cfg *config.Config) (*Settings, error) {
	s := &Settings{
		APIListen: cfg.APIListen, Store: cfg.Store.Name, Logins: []Login{}, Closed: []Closed{}, Limits: []Limit{}, Guards: map[string]CheckedGuard{},
		ForwardAuth: ForwardAuth{Guards: cfg.ForwardAuth.Guards, Locks: texts(cfg.ForwardAuth.Locks)},
		Warnings:    append([]string{}, cfg.Warnings...), SignCookies: cfg.SignCookies, cfg: cfg, policies: map[string]*slowdoor.Policy{},
	}
	s.Lists = append([]config.ListFile{}, cfg.ListFiles...)
	s.HistorySeconds = int64(max(cfg.History, 0) / time.Second)
	if cfg.HasProxy() {
		s.Listen = cfg.Listen
	}
	if cfg.Upstream != nil {
		s.Upstream = cfg.Upstream.String()
	}
	for _, l := range cfg.Limits {
		c := l.Config
		s.Limits = append(s.Limits, Limit{
			Name: c.Name, Match: texts(l.Match), Entries: limitEntries(l), Rate: c.Rate.String(), Key: l.Key, Algorithm: c.Algorithm,
			Burst: c.Burst, Delay: c.Delay, NoDelay: c.NoDelay, Status: l.Status, DryRun: c.DryRun, OnOutage: cmp.Or(c.OnOutage, slowdoor.OutageLocal),
		})
		if c.Zone != nil {
			s.Limits[len(s.Limits)-1].Zone = c.Zone.String()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Guards)) {
		c := cfg.Guards[name]
		guard, err := slowdoor.New(c)
		if err != nil {
			return nil, err
		}
		s.policies[name] = guard.Policy()
		names := max(1, cfg.NamesPerAccount[name])
		worst := s.atWorst(name)
		s.Guards[name] = CheckedGuard{NewGuard(c, s.policies[name], cfg.Store.Kind), worstCases(worst, s.policies[name]), names, newSiteCeiling(c, cfg.StepUps[name])}
		s.Warnings = append(s.Warnings, brokenPromises(worst, s.policies[name], cfg.Store)...)
		guard.Close()
	}
	for _, l := range cfg.Logins {
		s.Logins = append(s.Logins, s.newLogin(l))
	}
	for _, c := range cfg.Closed {
		s.Closed = append(s.Closed, Closed{c.Name, texts(c.Match)})
	}
	if cfg.Store.Kind == config.Memory {
		s.Warnings = append(s.Warnings, "the store is memory, so every restart and every replica gives guessers a fresh budget")
	}
	return s, s.addSites()
}

func texts[T any](values []T) []string {
	out := []string{}
	for _, v := range values {
		out = append(out, fmt.Sprint(v))
	}
	return out
}

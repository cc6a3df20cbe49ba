package summary

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// A Site is one of those under sites.
type Site struct {
	Hosts     []string `json:"hosts,omitempty"`
	Path      string   `json:"path,omitempty"`
	StripPath bool     `json:"strip_path,omitempty"`
	Upstream  string   `json:"upstream,omitempty"`
	App       string   `json:"app,omitempty"`
	Users     string   `json:"users"`

	Logins []Login                 `json:"logins"`
	Closed []Closed                `json:"closed"`
	Limits []Limit                 `json:"limits"`
	Guards map[string]CheckedGuard `json:"guards"`
}

func (s *Settings) addSites() error {
	for _, site := range s.cfg.Sites {
		if site.IsBuiltIn {
			continue
		}
		cfg, err := s.cfg.ForSite(site.Name)
		if err != nil {
			return err
		}
		one, err := New(cfg)
		if err != nil {
			return err
		}
		if s.Sites == nil {
			s.Sites = map[string]*Site{}
		}
		s.Sites[site.Name] = &Site{
			site.Hosts, site.Path, site.StripPath && site.Path != "", one.Upstream, site.App, cmp.Or(site.Users, config.DefaultUsers),
			one.Logins, one.Closed, one.Limits, one.Guards,
		}
		known := slices.Clone(s.Warnings)
		for _, warning := range one.Warnings {
			if !slices.Contains(known, warning) {
				s.Warnings = append(s.Warnings, "at "+site.Title()+", "+warning)
			}
		}
	}
	return nil
}

// writePlace says where a site is, and whose logins it counts.
func writePlace(w io.Writer, cfg *config.Config, site *config.Site) {
	fmt.Fprintf(w, "\nSite %s%s\n", site.Name, when(site.DryRun, " (dry run: it refuses nothing)"))
	if site.Hosts != nil || site.Path != "" {
		row(w, "at", cmp.Or(join(site.Hosts, ", "), "every host")+when(site.Path != "", ", under "+site.Path)+when(site.TLS != nil, ", with its own certificate"))
	}
	if site.Upstream != nil {
		row(w, "forwards to", site.Upstream.String()+when(site.Path != "" && site.StripPath, ", without "+site.Path))
	}
	row(w, "app", site.App)
	var peers []string
	for _, other := range cfg.AllSites() {
		if other.Users == site.Users && other.Name != site.Name {
			peers = append(peers, other.Title())
		}
	}
	row(w, "users", cmp.Or(site.Users, config.DefaultUsers)+when(peers != nil, ", shared with "+join(peers, " and ")))
}

func (s *Settings) writeSites(w io.Writer) {
	for _, site := range s.cfg.Sites {
		summary := s.Sites[site.Name]
		if summary == nil {
			continue
		}
		writePlace(w, s.cfg, site)
		row(w, "has", fmt.Sprintf("%s, %s and %s", count(len(summary.Logins), "login"), count(len(summary.Closed), "closed route"), count(len(summary.Limits), "limit")))
		if i := slices.IndexFunc(summary.Logins, func(l Login) bool { return l.Guard == gate.DefaultGuard && l.Ceiling.HasCeiling }); i >= 0 {
			row(w, "ceiling", fmt.Sprintf("%d guesses a day at one account", summary.Logins[i].Ceiling.GuessesPerDay))
		}
		row(w, "for more", "add --site "+site.Name)
	}
}

package summary

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// WriteText writes the settings in plain words.
func (s *Settings) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "The settings are valid.\n\n")
	if s.Listen != "" {
		to := s.Upstream
		if s.cfg.HasPlaces() || to == "" {
			to = "the sites below" + when(to != "", ", and all other requests to "+to)
		}
		fmt.Fprintf(w, "The proxy listens on %s%s and forwards to %s.\n", s.Listen, when(s.cfg.ProxyHasTLS(), " with TLS"), to)
	}
	fmt.Fprintf(w, "The API listens on %s%s.\nThe client is %s.\n", s.APIListen, when(s.cfg.APITLS != nil, " with TLS"), describeClient(s.cfg.ClientIP))
	if _, onUnix := config.SocketPath(s.Listen); onUnix && s.cfg.ProxyProtocolOnUnix {
		fmt.Fprintf(w, "Connections to the proxy's socket must name the real peer by the PROXY protocol.\n")
	} else if onUnix && s.cfg.ClientIP.TrustUnixSockets {
		fmt.Fprintf(w, "A peer on the proxy's socket is a trusted proxy, and its forwarding header names the client.\n")
	}
	if peers := s.cfg.ProxyProtocol; len(peers) > 0 {
		fmt.Fprintf(w, "Connections from %s must name the real peer by the PROXY protocol.\n", join(peers, " and "))
	}
	writeHistory(w, s.cfg)
	s.writeStore(w)
	if s.cfg.Name != "" {
		writePlace(w, s.cfg, &s.cfg.Site)
	}
	s.writeSites(w)
	writeDefences(w, s.cfg)
	writeListFiles(w, s.Lists)
	fmt.Fprintf(w, "\nForward auth, if a front proxy asks\n")
	row(w, "the client is", describeClient(s.cfg.ForwardAuthIP))
	row(w, "address locks", when(len(s.ForwardAuth.Locks) > 0, "those of "+join(s.ForwardAuth.Guards, " and ")+", on "+join(s.ForwardAuth.Locks, ", ")))
	s.writeDoors(w)
	for _, l := range s.cfg.Limits {
		writeLimit(w, l, s.Upstream != "")
	}
	for _, name := range slices.Sorted(maps.Keys(s.policies)) {
		writeGuard(w, s.atWorst(name), s.policies[name])
		s.writeSiteCeiling(w, name)
		if names := s.Guards[name].NamesPerAccount; names > 1 {
			fmt.Fprintf(w, "  An account has %d names, so the rules by user have been divided among them.\n", names)
		}
	}
	for _, warning := range s.Warnings {
		fmt.Fprintf(w, "\nWarning: %s.\n", warning)
	}
	return w.Flush()
}

func (s *Settings) writeStore(w io.Writer) {
	switch s.cfg.Store.Kind {
	case config.Memory:
		fmt.Fprintf(w, "The state is in memory, so a restart forgets it.\n")
	case config.Disk:
		fmt.Fprintf(w, "The state is saved in state_dir.\n")
	default:
		fmt.Fprintf(w, "The state is shared through %s.\n\nWhile that is down\n", s.Store)
		for _, name := range slices.Sorted(maps.Keys(s.Guards)) {
			row(w, "the guard "+name, inOutage[s.Guards[name].OnOutage])
		}
		for _, l := range s.Limits {
			row(w, "the limit "+l.Name, inOutage[l.OnOutage])
		}
	}
}

var inOutage = map[slowdoor.Outage]string{
	slowdoor.OutageLocal: "counts in each replica", slowdoor.OutageRefuse: "refuses everyone", slowdoor.OutageAllow: "admits everyone",
}

const mostNetworksShown = 10

func describeClient(c clientip.Config) string {
	switch header := cmp.Or(c.Header, "X-Forwarded-For"); {
	case len(c.TrustedProxies) > mostNetworksShown:
		return fmt.Sprintf("the nearest hop in %s that is not in one of %d trusted networks", header, len(c.TrustedProxies))
	case len(c.TrustedProxies) > 0:
		return fmt.Sprintf("the nearest hop in %s that is not in %s", header, join(c.TrustedProxies, " or "))
	case c.Hops > 0:
		return fmt.Sprintf("%s from the end of %s", count(c.Hops, "hop"), header)
	}
	return "the TCP peer"
}

var whose = map[gate.Key]string{
	gate.ByIP: "for each address", gate.BySubnet: "for each subnet", gate.ByUser: "for each user", gate.Global: "for everyone together",
}

func writeLimit(w io.Writer, l gate.Limit, proxied bool) {
	c := l.Config
	fmt.Fprintf(w, "\nLimit %s%s\n", c.Name, when(c.DryRun, " (dry run: it refuses nothing)"))
	if len(l.Match) == 0 {
		row(w, "on", "POST /api/v0/limits/"+c.Name+" only")
	}
	scopes := l.Scopes
	if scopes == nil {
		scopes = []gate.Scope{{Match: l.Match}}
	}
	for _, s := range scopes {
		row(w, "on", join(s.Match, ", ")+when(len(s.Match) > 0 && !proxied, ", through forward auth"))
		row(w, "  when", join(s.When, " and "))
		row(w, "  except", join(s.Except.Written, ", "))
	}
	header, _ := l.Key.Header()
	row(w, "allows", fmt.Sprintf("%v %s", c.Rate, cmp.Or(whose[l.Key], "for each value of "+header)))
	row(w, "counts by", string(c.Algorithm)+": "+describeAlgorithm(c))
	row(w, "refuses with", fmt.Sprint(l.Status))
}

func describeAlgorithm(c slowdoor.LimitConfig) string {
	switch c.Algorithm {
	case slowdoor.SlidingCounter:
		return "an estimate from this window and the last"
	case slowdoor.FixedWindow:
		if zone := cmp.Or(c.Zone, time.UTC); c.Rate.Per == slowdoor.Month {
			return "it starts over at midnight on the first, in " + zone.String()
		} else if c.Zone != nil && c.Rate.Per == 24*time.Hour {
			return "it starts over at midnight, in " + zone.String()
		}
		return fmt.Sprintf("up to %d can pass across a window's edge", 2*c.Rate.Count)
	case slowdoor.TokenBucket:
		return fmt.Sprintf("up to %d at once, refilled at that rate", cmp.Or(c.Burst, c.Rate.Count))
	case slowdoor.LeakyBucket:
		if c.NoDelay {
			c.Delay = c.Burst
		}
		return fmt.Sprintf("of a burst, %d can pass at once and %d more can be delayed", c.Delay+1, c.Burst-c.Delay)
	default:
		return "exact"
	}
}

var subjects = map[slowdoor.By]string{
	slowdoor.ByUser: "a user", slowdoor.ByIP: "an address", slowdoor.ByUserIP: "a user at an address",
	slowdoor.BySubnet: "a subnet", slowdoor.ByDevice: "a device",
}

func writeGuard(w io.Writer, cfg slowdoor.Config, policy *slowdoor.Policy) {
	if cfg.Disabled {
		fmt.Fprintf(w, "\nGuard %s is disabled: it admits everything.\n", cfg.Name)
		return
	}
	fmt.Fprintf(w, "\nGuard %s%s\n", cfg.Name, when(cfg.DryRun, " (dry run: it refuses nothing)"))
	for _, r := range policy.Rules {
		lanes := strings.Replace(join(r.Lanes, ", "), "challenged, suspect, stranger", "untrusted", 1)
		row(w, r.Name, lanes+"\t"+describeRule(r)+when(r.ClearedBySuccess, "; a success clears it")+when(r.DryRun, " (dry run)"))
	}
	if policy.ForgiveRepeats {
		fmt.Fprintln(w, "  The same wrong secret counts once.")
	}
	if policy.ExemptLoopback {
		fmt.Fprintln(w, "  Loopback is exempt.")
	}
	writeWorstCases(w, cfg, policy)
}

func describeRule(r slowdoor.Rule) string {
	effect := "is locked"
	if r.Demote {
		effect = "is demoted"
	}
	if r.MaxFailures > 0 {
		return fmt.Sprintf("after %s in %s, %s %s for %s",
			count(r.MaxFailures, "failure"), span(r.Window), subjects[r.By], effect, growing(r.Lock, r.MaxLock))
	}
	return fmt.Sprintf("after %s, less one per %s, %s %s for %s",
		count(r.Free, "failure"), span(r.Drain), subjects[r.By], effect, growing(r.Wait, r.Drain))
}

func growing(first, longest time.Duration) string {
	return span(first) + when(longest > first, ", doubling up to "+span(longest))
}

// span writes 5m for 5m0s.
func span(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func count(n int, noun string) string { return fmt.Sprintf("%d %s%s", n, noun, when(n != 1, "s")) }

func row(w io.Writer, label, text string) {
	if text != "" {
		fmt.Fprintf(w, "  %s\t%s\n", label, text)
	}
}

func join[T any](values []T, separator string) string { return strings.Join(texts(values), separator) }

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

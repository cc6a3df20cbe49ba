package slowdoor

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// Replicas on one store announce a digest of each guard's and limit's settings,
// and warn if theirs differ. Releases run side by side during an upgrade, so the
// digested text is a stored format, and testdata/digests-v1.txt pins it. It is
// written out here from the public settings alone, so that no change to the
// engine can alter it. A new setting may add to the text only when it is set.

// guardDigest takes a config whose policy has its defaults filled in.
func guardDigest(cfg *Config) uint32 {
	p := cfg.Policy
	var rules []string
	for _, r := range p.allRules() {
		rules = append(rules, digestedRule(&r, cfg.DryRun))
	}
	return crc32.ChecksumIEEE(fmt.Appendf(nil, "[%s] {32 %d} {%d %d} %t %t%s%t %t %t",
		strings.Join(rules, " "), p.IPPrefixV6, p.SubnetPrefixV4, p.SubnetPrefixV6,
		p.ExemptLoopback, p.ShareUnknownIP, p.OnOutage, cfg.ExactNames, cfg.IgnoreCase, cfg.Disabled))
}

// digestedRule states some facts twice, because version 1 of the text does.
func digestedRule(r *Rule, guardIsDry bool) string {
	const noHash = "[0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0]"
	trusted, repeat := r.onlyTrusted(), r.Name == RuleRepeat
	quota, keyParts := 0, map[By]string{ByUser: "1 0", ByIP: "0 3", ByUserIP: "1 3", BySubnet: "0 5", ByDevice: "1 6"}
	if trusted {
		quota, keyParts = 1, map[By]string{ByUser: "2 0", ByIP: "0 4", ByUserIP: "2 4", BySubnet: "0 5", ByDevice: "2 6"}
	}
	numbers := fmt.Sprintf("{%d %d %d %d %d %d %d %t}",
		r.MaxFailures, r.Window.Milliseconds(), r.Lock.Milliseconds(), r.MaxLock.Milliseconds(),
		r.Free, r.Wait.Milliseconds(), r.Drain.Milliseconds(), r.By == ByUser || r.By == ByDevice || r.By == ByUserIP && trusted && !repeat)
	key := fmt.Sprintf("{%s %s %d %d %t}", noHash, noHash, r.id(), quota, r.By == ByUser && !r.isWindow())
	flags := fmt.Sprintf("%t %t %t %t %t %t %t",
		r.Demote, r.ClearedBySuccess, r.DryRun || guardIsDry, r.DryRun, trusted, r.Demote && r.laneSet() == inStranger, repeat)
	return fmt.Sprintf("{%s %s %d %s %d %s %s %s}", numbers, r.Name, r.id(), r.By, r.laneSet(), key, keyParts[r.By], flags)
}

// limitDigest takes a config with its defaults filled in.
func limitDigest(cfg *LimitConfig) uint32 {
	s := cfg.spec(cfg.Rate)
	text := fmt.Appendf(nil, "{%s %d %d %d %d} %t%s", s.Algorithm, s.Count, s.Window, s.Burst, s.Delay, cfg.DryRun, cfg.OnOutage)
	if cfg.Zone != nil {
		text = append(text, " "+cfg.Zone.String()...)
	}
	return crc32.ChecksumIEEE(text)
}

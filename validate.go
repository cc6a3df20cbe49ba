package slowdoor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor/internal/keyring"
)

// These bounds keep the rules' arithmetic far from overflow.
const (
	maxRules = 32
	maxCount = 1_000_000
	maxSpan  = 3650 * day
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func (c *Config) validate() *ConfigError {
	for _, secret := range c.Secrets {
		if len(secret) < keyring.MinSecretLength {
			return &ConfigError{"secret", "is shorter than 32 characters", "make one with: openssl rand -hex 32"}
		}
	}
	if c.MaxWait > longestWait {
		return &ConfigError{"max_wait", "is longer than a minute", "clients give up sooner; 5s is the default"}
	}
	if err := cmp.Or(checkName("name", c.Name), c.validateSignals(), c.Policy.OnOutage.validate(), c.Policy.validate()); err != nil {
		return err
	}
	if need := c.Policy.keysPerAttempt(); c.MaxKeys < need {
		return &ConfigError{"max_keys", fmt.Sprintf("%d has no room for even one attempt", c.MaxKeys),
			fmt.Sprintf("one attempt can need %d keys; the default is %d", need, defaultMaxKeys)}
	}
	return c.validateChallenger()
}

func (p *Policy) keysPerAttempt() int {
	count := map[Lane]int{}
	most := 0
	for _, r := range p.Rules {
		for _, lane := range r.Lanes {
			count[lane]++
			most = max(most, count[lane])
		}
	}
	return most
}

func (p *Policy) validate() *ConfigError {
	if len(p.Rules) > maxRules {
		return &ConfigError{"rules", fmt.Sprintf("has more than %d rules", maxRules), "split them among several guards"}
	}
	names, ids := map[string]bool{RuleRepeat: true}, map[uint32]bool{}
	refusesStrangers := false
	for _, r := range p.Rules {
		if err := r.validate(); err != nil {
			return err
		}
		if names[r.Name] || ids[r.id()] {
			return &ConfigError{"rules." + r.Name, "the name is taken", "give the rule another name"}
		}
		names[r.Name], ids[r.id()] = true, true
		refusesStrangers = refusesStrangers || r.laneSet()&inStranger != 0 && !r.Demote
	}
	if !refusesStrangers {
		return &ConfigError{"rules", "no rule can refuse a stranger", "keep at least one, or disable the whole guard"}
	}
	return cmp.Or(
		checkRange("ip_prefix_v6", p.IPPrefixV6, 128),
		checkRange("subnet_prefix_v4", p.SubnetPrefixV4, 32),
		checkRange("subnet_prefix_v6", p.SubnetPrefixV6, 128),
	)
}

func (r *Rule) validate() *ConfigError {
	at := "rules." + r.Name
	if err := cmp.Or(checkName(at, r.Name), r.validateScope(at)); err != nil {
		return err
	}
	isPace := r.Free != 0 || r.Wait != 0 || r.Drain != 0
	if r.isWindow() == isPace {
		return &ConfigError{at, "must be either a window rule or a pace rule",
			"set max_failures, window, lock and max_lock, or else free, wait and drain"}
	}
	if isPace {
		return cmp.Or(
			checkRange(at+".free", r.Free, maxCount),
			checkSpan(at+".wait", r.Wait), checkSpan(at+".drain", r.Drain),
			checkOrder(at+".wait", r.Wait, "drain", r.Drain),
		)
	}
	return cmp.Or(
		checkRange(at+".max_failures", r.MaxFailures, maxCount),
		checkSpan(at+".window", r.Window), checkSpan(at+".lock", r.Lock), checkSpan(at+".max_lock", r.MaxLock),
		checkOrder(at+".lock", r.Lock, "max_lock", r.MaxLock),
	)
}

func (r *Rule) validateScope(at string) *ConfigError {
	if !slices.Contains([]By{ByUser, ByIP, ByUserIP, BySubnet, ByDevice}, r.By) {
		return &ConfigError{at + ".by", fmt.Sprintf("cannot count by %q", r.By), "use user, ip, user_ip, subnet or device"}
	}
	for _, lane := range r.Lanes {
		if !slices.Contains(lanes, lane) {
			return &ConfigError{at + ".lanes", fmt.Sprintf("%q is not a lane", lane),
				"use device, known, challenged, suspect or stranger"}
		}
	}
	switch set := r.laneSet(); {
	case r.By == ByDevice && set != inDevice:
		return &ConfigError{at + ".lanes", "only the device lane has a token to count by", "make device the only lane"}
	case r.Demote && !r.onlyTrusted() && set != inStranger && set != inChallenged:
		return &ConfigError{at + ".on_limit", "these lanes have no one lane below them to demote to",
			"demote in the trusted lanes, or in the stranger lane alone"}
	}
	return nil
}

func checkName(setting, name string) *ConfigError {
	if validName.MatchString(name) {
		return nil
	}
	return &ConfigError{setting, fmt.Sprintf("%q is not a valid name", name), "use up to 64 letters, digits, - and _"}
}

func checkRange(setting string, n, most int) *ConfigError {
	if 1 <= n && n <= most {
		return nil
	}
	return &ConfigError{setting, fmt.Sprintf("is %d", n), fmt.Sprintf("set a number from 1 to %d", most)}
}

func checkSpan(setting string, d time.Duration) *ConfigError {
	if time.Millisecond <= d && d <= maxSpan {
		return nil
	}
	return &ConfigError{setting, fmt.Sprintf("is %v", d), "set a time from 1ms to ten years"}
}

func checkOrder(setting string, d time.Duration, capName string, limit time.Duration) *ConfigError {
	if d <= limit {
		return nil
	}
	return &ConfigError{setting, fmt.Sprintf("%v is longer than %s, %v", d, capName, limit), "shorten it, or raise " + capName}
}

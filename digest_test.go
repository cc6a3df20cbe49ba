package slowdoor

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// The fixture holds what commit 87ee635 announces for these settings.
func TestDigestsAreThoseOfVersion1(t *testing.T) {
	releasedDefault := func() *Policy { // its challenged lane was wider
		p := DefaultPolicy()
		p.Rule("user_challenged").Wait, p.Rule("user_challenged").Drain = time.Minute, time.Hour
		return p
	}
	changed := releasedDefault()
	changed.Rule("ip").DryRun, changed.Rule("user").Free = true, 7
	changed.OnOutage, changed.SubnetPrefixV4 = OutageAllow, 22
	changed.Rules = append(changed.Rules,
		Rule{Name: "both", By: ByUserIP, Lanes: []Lane{LaneKnown, LaneStranger}, MaxFailures: 3, Window: time.Minute, Lock: time.Second})

	var got strings.Builder
	guard := func(name string, cfg Config) {
		cfg.Policy = withDefaults(cmp.Or(cfg.Policy, releasedDefault()))
		fmt.Fprintln(&got, guardDigest(&cfg), name)
	}
	limit := func(name string, cfg LimitConfig) { fmt.Fprintln(&got, limitDigest(new(cfg.withDefaults())), name) }
	guard("default", Config{})
	guard("layered", Config{Policy: LayeredPolicy()})
	guard("gateway", Config{Policy: GatewayPolicy()})
	guard("code", Config{Policy: CodePolicy()})
	guard("dry run", Config{DryRun: true})
	guard("ignore case", Config{IgnoreCase: true})
	guard("exact names", Config{ExactNames: true})
	guard("disabled", Config{Disabled: true})
	guard("changed rules", Config{Policy: changed})
	limit("sliding log", LimitConfig{Rate: Rate{5, time.Minute}})
	limit("token bucket", LimitConfig{Rate: Rate{10, time.Second}, Algorithm: TokenBucket, DryRun: true, OnOutage: OutageRefuse})
	limit("leaky bucket", LimitConfig{Rate: Rate{10, time.Second}, Algorithm: LeakyBucket, Burst: 4, NoDelay: true, OnOutage: OutageAllow})

	want, err := os.ReadFile("testdata/digests-v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	if got.String() != string(want) {
		t.Errorf("replicas of this build and of a release would warn about each other; the digests are now:\n%s", &got)
	}
}

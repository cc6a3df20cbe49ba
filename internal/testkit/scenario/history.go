package scenario

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor/internal/meter"
)

// deviceID is in the admin list, and is random.
var deviceID = regexp.MustCompile(`\|[0-9a-f]{8} `)

// compare plays a random history on the memory store and on another. It shrinks
// a difference, and prints it as a scenario.
func compare(t *testing.T, store Store, opening func(*rapid.T) []string, moves *rapid.Generator[[]string]) {
	rapid.Check(t, func(t *rapid.T) {
		history := append(opening(t), slices.Concat(rapid.SliceOfN(moves, 1, 60).Draw(t, "history")...)...)
		want, got := newWorld(t, Memory), newWorld(t, store)
		script := []string{"== a difference from the memory store"}
		for _, command := range history {
			play := func(w *world) string {
				return deviceID.ReplaceAllString(strings.Join(append([]string{command}, w.do(command)...), "\n-> "), "|device ")
			}
			wanted := play(want)
			script = append(script, wanted)
			if answer := play(got); answer != wanted {
				t.Fatalf("\n%s\n\nbut this store ends with\n%s", strings.Join(script, "\n"), answer)
			}
		}
	})
}

func pick(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }

// advance draws a move of the clock. What has expired stays lost to a store
// that restarts, so there the clock never steps back.
func advance(t *rapid.T, store Store, spans ...string) string {
	if !store.Restarts {
		spans = append(spans, "-2s", "-11m", "-745h")
	}
	return "advance " + pick(t, spans...)
}

// CompareGuards checks that a store's guards answer as the memory store's do.
func CompareGuards(t *testing.T, store Store) {
	guard := func(t *rapid.T) []string {
		return []string{"guard login " + pick(t, "{}", "{preset: layered}", "{preset: code}", "{preset: gateway}", "{dry_run: true}",
			"{subnet_prefix_v4: 16, rules: {subnet: {max_failures: 7}, device: {max_failures: 2}, known: {max_failures: 2}}}")}
	}
	// Each way to list reads another part of a store's index.
	listings := func(t *rapid.T) []string {
		return []string{"entries all", "entries", "entries all " + pick(t, "user=mara", "user=MARA", "ip=192.0.2.7", "ip=2001:db8::1", "user=odo ip=192.0.3.7")}
	}
	compare(t, store, guard, rapid.Custom(func(t *rapid.T) []string {
		client := pick(t, "mara", "MARA", "mara@example.org", "odo", "*", "-") + " " + pick(t, "192.0.2.7", "192.0.2.*", "192.0.3.7", "2001:db8::1", "*", "-") +
			pick(t, "", " device=phone", " secret=old", " odd=yes")
		switch verb := pick(t, "fail", "fail", "fail", "login", "begin", "settle", "advance", "advance", "other"); verb {
		case "login":
			return []string{"login " + client + pick(t, "", " x3", " account=mara email=mara@example.org", " account=odo email=mara@example.org"), "account mara"}
		case "fail":
			return []string{verb + " " + client + pick(t, "", " x3", " x6")}
		case "begin":
			return []string{"begin " + client + " as=" + pick(t, "a", "b")}
		case "settle":
			return []string{"settle " + pick(t, "a", "b") + " " + pick(t, "failure", "success", "cancel", "inconclusive"), "events"}
		case "advance":
			return append([]string{advance(t, store, "1ms", "30s", "1m", "5m", "20m", "24h", "745h")}, listings(t)...)
		}
		return append([]string{pick(t, "check", "record", "trust", "forget", "revoke", "release", "cancel") + " " + client}, listings(t)...)
	}))
}

// CompareLimits checks that a store's limits answer as the memory store's do.
func CompareLimits(t *testing.T, store Store) {
	spans := []string{"7ms", "second", "minute", "hour", "day", "8760h"}
	limit := func(t *rapid.T, name string) []string {
		algorithm, extra := pick(t, meter.Algorithms...), pick(t, "", "", "", ", dry_run: true")
		switch meter.Algorithm(algorithm) {
		case meter.TokenBucket:
			extra += pick(t, "", ", burst: 3", ", burst: 90")
		case meter.LeakyBucket:
			extra += pick(t, "", ", burst: 5", ", burst: 70, delay: 2")
		}
		extra += pick(t, "", ", zone: Europe/Berlin", ", zone: America/Havana")
		rate := pick(t, "1", "3", "7", "100", "285000") + "/" + pick(t, spans...)
		if pick(t, "", "", "", "month") != "" {
			rate, algorithm, extra = pick(t, "3", "1000000000")+"/month", "fixed_window", pick(t, "", ", zone: Asia/Kolkata")
		}
		return []string{fmt.Sprintf("limit %s {rate: %s, algorithm: %s%s}", name, rate, algorithm, extra)}
	}
	opening := func(t *rapid.T) []string { return append(limit(t, "a"), limit(t, "b")...) }
	compare(t, store, opening, rapid.Custom(func(t *rapid.T) []string {
		key := pick(t, "a:k", "a:k", "a:j", "b:k")
		options := " reset=yes" + pick(t, "", "", "", " rate=5/minute", " rate=110/day", " rate=60/month")
		switch pick(t, "take", "take", "take", "trickle", "advance", "advance", "peek", "refund", "limit", "reset") {
		case "take":
			return []string{"take " + key + pick(t, "", " b:j") + pick(t, "", " x4", " cost=3", " cost=50", " cost=200000") + options}
		case "refund":
			return []string{"refund " + key + pick(t, "", " cost=2", " cost=20"), "peek " + key + options}
		case "trickle": // makes a long log
			return slices.Repeat([]string{"take " + key, advance(t, store, "1ms", "1m")}, map[bool]int{true: 2, false: 25}[store.Restarts])
		case "advance":
			return []string{advance(t, store, "1ms", "333ms", "20s", "31m", "1h", "13h", "700h", "4000h")}
		case "peek":
			return []string{"peek " + key + pick(t, "", " cost=2") + options}
		case "limit":
			return limit(t, key[:1])
		}
		return []string{"reset " + key}
	}))
}

// Seed makes the random histories the same on every run, unless -rapid.seed
// asks for others. Call it in TestMain.
func Seed() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

package app

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

// failFrom fails some times from an address at a site's guard. With no name, each has its own.
func failFrom(t *testing.T, a *App, site, guard, user, ip string, times int) {
	t.Helper()
	g, err := a.Current().Guard(site, guard)
	if err != nil {
		t.Fatal(err)
	}
	for i := range times {
		login := slowdoor.Login{User: user, IP: netip.MustParseAddr(ip)}
		if user == "" {
			login.User = fmt.Sprint("user", i, "-", ip)
		}
		if attempt, err := g.Begin(t.Context(), login); err == nil { // some are meant to be refused
			attempt.Fail(t.Context())
		}
	}
}

func blockRange(t *testing.T, a *App, text string, length time.Duration) {
	t.Helper()
	span, _ := netlist.ParseRange(text)
	if _, err := a.Block(t.Context(), Target{Range: span}, length); err != nil {
		t.Fatal(err)
	}
}

func wantBans(t *testing.T, a *App, want ...string) {
	t.Helper()
	bans, isTruncated, err := a.Bans(t.Context())
	var got []string
	for _, b := range bans {
		got = append(got, strings.TrimSpace(fmt.Sprint(b.Network, " ", b.Left, " ", b.Rule)))
	}
	if !slices.Equal(got, want) || isTruncated || err != nil {
		t.Errorf("got %q, %v, %v\nwant %q", got, isTruncated, err, want)
	}
}

func TestOnlyEnforcedLocksOnAddressesAreBans(t *testing.T) {
	run(t, `
guards:
  trial: {dry_run: true}
  soft: {rules: {ip: {dry_run: true}}}
sites: {blog: {guards: {own: {preset: gateway}}}, wiki: {guards: {own: {preset: gateway}}}}`, func(t *testing.T, a *App) {
		failFrom(t, a, "", "", "mara", "192.0.2.1", 9)
		failFrom(t, a, "", "trial", "", "192.0.3.1", 25)
		failFrom(t, a, "", "soft", "", "192.0.4.1", 25)
		if _, err := a.Block(t.Context(), Target{User: "odo"}, time.Hour); err != nil {
			t.Fatal(err)
		}
		wantBans(t, a)

		failFrom(t, a, "blog", "", "", "198.51.100.7", 25)
		failFrom(t, a, "", "", "", "2001:db8::7", 25)
		failFrom(t, a, "wiki", "own", "", "203.0.113.7", 25)
		time.Sleep(10 * time.Second)
		wantBans(t, a, "198.51.100.7/32 4m50s ip", "203.0.113.7/32 4m50s ip", "2001:db8::/64 4m50s ip")
		time.Sleep(24 * time.Hour)
		wantBans(t, a)
	})
}

func TestNoBanCoversWhatOthersComeThrough(t *testing.T) {
	run(t, "allow: 192.0.2.0/26\nclient_ip: {trusted_proxies: [192.0.2.128/25, 198.51.100.7]}", func(t *testing.T, a *App) {
		for _, ip := range []string{"198.51.100.7", "127.0.0.1", "fe80::1"} {
			failFrom(t, a, "", "", "", ip, 25)
		}
		blockRange(t, a, "192.0.2.0/24", time.Hour)
		blockRange(t, a, "203.0.113.1-203.0.113.3", time.Minute)
		wantBans(t, a, "192.0.2.64/26 1h0m0s", "203.0.113.1/32 1m0s", "203.0.113.2/31 1m0s")

		reload(t, a, "dry_run: true")
		wantBans(t, a)
	})
}

func TestALockIsNotWidenedByAShorterPrefix(t *testing.T) {
	const rule = "guards: {login: {rules: {subnet: {max_failures: 2}}, subnet_prefix_v4: %d}}"
	run(t, fmt.Sprintf(rule, 24), func(t *testing.T, a *App) {
		failFrom(t, a, "", "", "", "198.51.100.7", 2)
		wantBans(t, a, "198.51.100.0/24 5m0s subnet")
		reload(t, a, fmt.Sprintf(rule, 16))
		wantBans(t, a)
	})
}

func TestManySitesTableIsWalkedOnce(t *testing.T) {
	var sites strings.Builder
	for i := range 50 {
		fmt.Fprintf(&sites, "  s%d: {}\n", i)
	}
	run(t, "sites:\n"+sites.String(), func(t *testing.T, a *App) {
		if walks := planWalks(a.Current().AllGuards()); len(walks) != 1 {
			t.Errorf("got %v", walks)
		}
	})
}

func TestLocksOnUsersHideNoBan(t *testing.T) {
	run(t, "{}", func(t *testing.T, a *App) {
		for i := range 20 {
			failFrom(t, a, "", "", fmt.Sprint("mara", i), fmt.Sprintf("198.18.%d.1", i), 5)
		}
		for i := range 3 {
			failFrom(t, a, "", "", "", fmt.Sprintf("198.19.%d.1", i), 25)
		}
		for limit, wantMore := range map[int]bool{3: false, 2: true} {
			bans, hasMore, err := planWalks(a.Current().AllGuards())[0].locks(t.Context(), limit)
			if len(bans) != limit || hasMore != wantMore || err != nil {
				t.Errorf("with a limit of %d, got %v, %v, %v", limit, bans, hasMore, err)
			}
		}
	})
}

func TestEachAddressKeepsItsLongestBan(t *testing.T) {
	at := func(n uint8) netip.Addr { return netip.AddrFrom4([4]byte{255, 255, 255, n}) }
	network := rapid.Custom(func(t *rapid.T) netip.Prefix {
		return netip.PrefixFrom(at(rapid.Uint8().Draw(t, "address")), rapid.IntRange(24, 32).Draw(t, "bits")).Masked()
	})
	rapid.Check(t, func(t *rapid.T) {
		var bans []Ban
		for _, n := range rapid.SliceOfN(network, 0, 8).Draw(t, "banned") {
			bans = append(bans, Ban{Network: n, Left: time.Duration(rapid.IntRange(1, 4).Draw(t, "left"))})
		}
		spared := &netlist.List{}
		for _, n := range rapid.SliceOfN(network, 0, 3).Draw(t, "spared") {
			spared.Add(n.String())
		}
		got, _ := withoutOverlaps(slices.Clone(bans), []*netlist.List{nil, spared}, 256)
		for n := range 256 {
			ip := at(uint8(n))
			var want, found []time.Duration
			for _, b := range bans {
				if b.Network.Contains(ip) && !spared.Contains(ip) {
					want = []time.Duration{slices.Max(append(want, b.Left))}
				}
			}
			for _, b := range got {
				if b.Network.Contains(ip) {
					found = append(found, b.Left)
				}
			}
			if !slices.Equal(found, want) {
				t.Fatalf("%v has %v, want %v", ip, found, want)
			}
		}
		if cut, isCut := withoutOverlaps(bans, []*netlist.List{spared}, 2); isCut != (len(got) > 2) || !slices.Equal(cut, got[:min(2, len(got))]) {
			t.Fatalf("cut to two, %v is %v, %v", got, cut, isCut)
		}
	})
}

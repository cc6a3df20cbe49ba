package slowdoor_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
)

func TestLibraryImportsOnlyXText(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".", "./clientip", "./httpguard").Output()
	if err != nil {
		t.Fatal(err)
	}
	for module := range strings.FieldsSeq(string(out)) {
		if module != "github.com/slowdoor/slowdoor" && module != "golang.org/x/text" {
			t.Errorf("the library depends on %s", module)
		}
	}
}

func TestBadConfig(t *testing.T) {
	tests := map[string]func(*slowdoor.Config){
		"name":                       func(c *slowdoor.Config) { c.Name = "a b" },
		"secret":                     func(c *slowdoor.Config) { c.Secrets = []string{"short"} },
		"max_keys":                   func(c *slowdoor.Config) { c.MaxKeys = -1 },
		"max_wait":                   func(c *slowdoor.Config) { c.MaxWait = time.Hour },
		"rules":                      func(c *slowdoor.Config) { c.Policy.Rules = nil },
		"subnet_prefix_v4":           func(c *slowdoor.Config) { c.Policy.SubnetPrefixV4 = 33 },
		"difficulty":                 func(c *slowdoor.Config) { c.Challenger = challenge.ProofOfWork{Difficulty: 29} },
		"rules.ip":                   func(c *slowdoor.Config) { c.Policy.Rule("subnet").Name = "ip" },
		"rules.repeat":               func(c *slowdoor.Config) { c.Policy.Rule("subnet").Name = "repeat" },
		"rules.user":                 func(c *slowdoor.Config) { c.Policy.Rule("user").MaxFailures = 3 },
		"rules.user.by":              func(c *slowdoor.Config) { c.Policy.Rule("user").By = "" },
		"rules.user.drain":           func(c *slowdoor.Config) { c.Policy.Rule("user").Drain = 0 },
		"rules.user.wait":            func(c *slowdoor.Config) { c.Policy.Rule("user").Wait = time.Hour },
		"rules.user.on_limit":        func(c *slowdoor.Config) { c.Policy.Rule("user").Demote = true },
		"rules.device.lanes":         func(c *slowdoor.Config) { c.Policy.Rule("device").Lanes = nil },
		"rules.ip.lanes":             func(c *slowdoor.Config) { c.Policy.Rule("ip").Lanes = []slowdoor.Lane{"fast"} },
		"rules.user_ip.max_failures": func(c *slowdoor.Config) { c.Policy.Rule("user_ip").MaxFailures = 0 },
		"rules.user_ip.lock":         func(c *slowdoor.Config) { c.Policy.Rule("user_ip").MaxLock = time.Second },
	}
	for setting, spoil := range tests {
		cfg := slowdoor.Config{Policy: slowdoor.DefaultPolicy()}
		spoil(&cfg)
		_, err := slowdoor.New(cfg)
		if bad, ok := errors.AsType[*slowdoor.ConfigError](err); !ok || bad.Setting != setting || bad.Hint == "" {
			t.Errorf("got %v, want an error about %s with a hint", err, setting)
		}
		if said := cfg.Validate(); fmt.Sprint(said) != fmt.Sprint(err) {
			t.Errorf("Validate says %v, and New %v", said, err)
		}
	}
}

func TestZeroValuesThatWouldDoHarm(t *testing.T) {
	codes := newGuard(t, slowdoor.Config{Policy: slowdoor.CodePolicy()})
	if codes.SetPolicy(nil) == nil || len(codes.Policy().Rules) != 2 {
		t.Errorf("no policy was taken for %+v", codes.Policy())
	}

	fixed := &slowdoor.Policy{Rules: []slowdoor.Rule{{Name: "ip", By: slowdoor.ByIP, MaxFailures: 1, Window: time.Hour, Lock: time.Minute}}}
	if got := newGuard(t, slowdoor.Config{Policy: fixed}).Policy().Rule("ip").MaxLock; got != time.Minute {
		t.Errorf("MaxLock defaults to %v", got)
	}

	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: func() time.Time { return time.Time{} }})
	defer store.Close()
	defer func() {
		if said := fmt.Sprint(recover()); !strings.Contains(said, "before 1970") {
			t.Errorf("a clock at the zero time gave %s", said)
		}
	}()
	must(newGuard(t, slowdoor.Config{Store: store}).Begin(t.Context(), mara))
}

func TestRotatingTheSecret(t *testing.T) {
	ctx := t.Context()
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
	defer store.Close()
	old, fresh := strings.Repeat("o", 32), strings.Repeat("n", 32)
	with := func(secrets ...string) *slowdoor.Guard {
		return newGuard(t, slowdoor.Config{Store: store, Secrets: secrets})
	}
	lane := func(g *slowdoor.Guard, token string) slowdoor.Lane {
		return must(g.Check(ctx, slowdoor.Login{User: "mara", Device: token})).Lane
	}

	token := must(with(old).Trust(ctx, slowdoor.Login{User: "mara"})).Device
	id := fill(t, with(old), mara, 1).ID()
	if !must(must(with(fresh, old).Resume(id)).Fail(ctx)).Settled {
		t.Error("an attempt did not settle across the rotation")
	}
	renewed := must(must(with(fresh, old).Begin(ctx, slowdoor.Login{User: "mara", Device: token})).Succeed(ctx)).Device
	got := fmt.Sprint(lane(with(fresh, old), token), " ", lane(with(fresh), token), " ", lane(with(fresh), renewed))
	if want := "device stranger device"; got != want {
		t.Errorf("lanes are %q, want %q", got, want)
	}
	if got := must(with(fresh).Check(ctx, mara)).Remaining; got != 4 {
		t.Errorf("%d failures remain after rotating, want 4", got)
	}
}

// alterations returns s with each character changed in turn, and cut short.
func alterations(s string) []string {
	out := []string{"", s + "A", strings.Repeat(s, 100)}
	for i := range s {
		other := "A"
		if s[i] == 'A' {
			other = "B"
		}
		out = append(out, s[:i]+other+s[i+1:], s[:i])
	}
	return out
}

func TestTokensAndIDsCannotBeAltered(t *testing.T) {
	ctx := t.Context()
	g := newGuard(t, slowdoor.Config{})
	for _, token := range alterations(must(g.Trust(ctx, mara)).Device) {
		if got := must(g.Check(ctx, slowdoor.Login{User: "mara", Device: token})).Lane; got != slowdoor.LaneStranger {
			t.Errorf("token %q is in lane %s", token, got)
		}
	}
	id := fill(t, g, mara, 1).ID()
	for _, forged := range alterations(id) {
		if _, err := g.Resume(forged); !errors.Is(err, slowdoor.ErrNotFound) {
			t.Errorf("id %q gives %v", forged, err)
		}
	}
	if raw := must(base64.RawURLEncoding.DecodeString(id)); strings.Contains(string(raw), "mara") {
		t.Error("the id shows the user's name")
	}
}

func TestCookieIsBounded(t *testing.T) {
	g := newGuard(t, slowdoor.Config{})
	cookie := "junk"
	for i := range 20 {
		cookie = must(g.Trust(t.Context(), slowdoor.Login{User: strconv.Itoa(i), Device: cookie})).Device
	}
	if len(cookie) != 279 {
		t.Errorf("a full cookie has %d characters, want 279", len(cookie))
	}
}

func TestLongNames(t *testing.T) {
	ctx := t.Context()
	var event slowdoor.Event
	g := newGuard(t, slowdoor.Config{OnEvent: func(e slowdoor.Event) { event = e }})
	long := "a" + strings.Repeat("ж", 500)
	for range 5 {
		must(g.Record(ctx, slowdoor.Login{User: long}))
	}
	if must(g.Check(ctx, slowdoor.Login{User: long})).Allowed || !must(g.Check(ctx, slowdoor.Login{User: long + "b"})).Allowed {
		t.Error("long names are not told apart by their ends")
	}
	identifier := must(g.Entries(ctx, slowdoor.Query{})).Entries[0].Identifier
	if want := long[:63] + "|unknown"; identifier != want || len(event.User) != 255 || !utf8.ValidString(event.User) {
		t.Errorf("the identifier is %q and the event has %d bytes; want %q and 255", identifier, len(event.User), want)
	}
}

func TestEntriesInPages(t *testing.T) {
	ctx := t.Context()
	g := newGuard(t, slowdoor.Config{Policy: slowdoor.LayeredPolicy()})
	for i := range 100 {
		must(g.Record(ctx, slowdoor.Login{User: "User" + strconv.Itoa(i), IP: bot(i)}))
	}
	for query, want := range map[slowdoor.Query]int{
		{All: true, Limit: 7}:                  300,
		{All: true, Limit: 100, Rule: "ip"}:    100,
		{All: true, Limit: 1, Search: "USER9"}: 11,
		{}:                                     0,
	} {
		seen, total := map[string]bool{}, 0
		for more := true; more; {
			page := must(g.Entries(ctx, query))
			if page.Tracked != 300 || len(page.Entries) > max(query.Limit, 0) {
				t.Fatalf("%+v: a page has %d entries of %d", query, len(page.Entries), page.Tracked)
			}
			for _, e := range page.Entries {
				seen[e.ID] = true
				total++
			}
			query.Cursor, more = page.Next, page.Next != ""
		}
		if len(seen) != want || total != want {
			t.Errorf("%+v: got %d entries, %d of them different; want %d", query, total, len(seen), want)
		}
	}
}

func TestWarnsOfACrowdAtOneAddress(t *testing.T) {
	tests := map[string]struct {
		users int
		ip    func(i int) netip.Addr
		want  string
	}{
		"a proxy":         {30, func(int) netip.Addr { return netip.MustParseAddr("172.18.0.1") }, "172.18.0.1"},
		"no address":      {30, func(int) netip.Addr { return netip.Addr{} }, "no address"},
		"few users":       {5, func(int) netip.Addr { return netip.MustParseAddr("172.18.0.1") }, ""},
		"a public office": {30, func(int) netip.Addr { return home }, ""},
		"an intranet":     {30, func(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(i % 3)}) }, ""},
	}
	for name, tt := range tests {
		var warnings []string
		g := newGuard(t, slowdoor.Config{OnEvent: func(e slowdoor.Event) {
			if e.Kind == slowdoor.EventWarning {
				warnings = append(warnings, e.Message)
			}
		}})
		for i := range 90 {
			must(fill(t, g, slowdoor.Login{User: strconv.Itoa(i % tt.users), IP: tt.ip(i)}, 1).Succeed(t.Context()))
		}
		if len(warnings) != min(1, len(tt.want)) || !strings.Contains(strings.Join(warnings, ""), tt.want) {
			t.Errorf("%s: warnings are %q, want one with %q or else none", name, warnings, tt.want)
		}
	}
}

func TestEventsMayCallTheGuard(t *testing.T) {
	var g *slowdoor.Guard
	remaining := -1
	g = newGuard(t, slowdoor.Config{OnEvent: func(slowdoor.Event) { remaining = must(g.Check(t.Context(), mara)).Remaining }})
	must(fill(t, g, mara, 1).Fail(t.Context()))
	if remaining != 4 {
		t.Errorf("the callback saw %d remaining, want 4", remaining)
	}
}

// The bubble would not end if Close left the pruner running.
func TestPruningRunsUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
		defer store.Close()
		must(newGuard(t, slowdoor.Config{Store: store, Policy: slowdoor.LayeredPolicy()}).Record(t.Context(), mara))
		before := must(store.Len(t.Context()))
		time.Sleep(6 * time.Minute)
		if after := must(store.Len(t.Context())); before != 3 || after != 0 {
			t.Errorf("the store went from %d keys to %d, want 3 to 0", before, after)
		}
	})
}

func TestSetPolicyKeepsHistoryAndAttemptsInFlight(t *testing.T) {
	ctx := t.Context()
	g := newGuard(t, slowdoor.Config{})
	must(g.Record(ctx, mara))
	inFlight := fill(t, g, mara, 1)

	policy := g.Policy()
	policy.Rule("user_ip").MaxFailures = 3
	if g.SetPolicy(&slowdoor.Policy{}) == nil || g.SetPolicy(policy) != nil {
		t.Fatal("a bad policy was accepted, or a good one was not")
	}
	must(inFlight.Fail(ctx))
	if !must(fill(t, g, mara, 1).Fail(ctx)).Locked {
		t.Error("the third failure did not lock")
	}
}

package slowdoor_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
)

// A fixture in testdata holds the tokens that a guard once made and the cells that it
// stored, one to a line. Every later version has to honour them, so never change one.

// fromFixture returns a guard that has a fixture's cells, and the tokens by their kind.
// A cell is the guard's own, unless "cell:" names another space.
func fromFixture(t *testing.T, file string, cfg slowdoor.Config) (*slowdoor.Guard, map[string]string) {
	cfg.Store, cfg.Secrets = slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: new(fakeClock).now}), []string{strings.Repeat("s", 32)}
	t.Cleanup(func() { cfg.Store.Close() })
	tokens := map[string]string{}
	for line := range strings.Lines(string(must(os.ReadFile("testdata/" + file)))) {
		kind, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		kind, name, _ := strings.Cut(kind, ":")
		if kind != "cell" {
			tokens[kind] = rest
			continue
		}
		var key store.Key
		var user, addr, value []byte
		must(fmt.Sscanf(rest, "%d %d %t %x %x %x", &key.Rule, &key.Quota, &key.LeavesFloor, &user, &addr, &value))
		key.User, key.Addr = [16]byte(user), [16]byte(addr)
		cells := []store.Cell{{Key: key}}
		if err := store.Of(cfg.Store).Space(cmp.Or(name, "login"), store.Bounds{MaxKeys: 1000}).Update(t.Context(), cells, func(now int64) {
			cells[0] = store.Cell{Key: key, Value: value, Changed: true, Expires: now + time.Hour.Milliseconds()}
		}); err != nil {
			t.Fatal(err)
		}
	}
	return newGuard(t, cfg), tokens
}

// releasedGuard returns a guard with the cells that commit 87ee635 stored, and
// the tokens that it made then. Mara of the realm acme had failed once, and had
// begun another attempt with odo's device cookie. Ida was locked out.
func releasedGuard(t *testing.T, onEvent func(slowdoor.Event)) (*slowdoor.Guard, map[string]string) {
	return fromFixture(t, "tokens-v1.txt", slowdoor.Config{Challenger: yesChallenger{}, OnEvent: onEvent})
}

func TestTokensOfVersion1StillWork(t *testing.T) {
	ctx, login := t.Context(), slowdoor.Login{Realm: "acme", User: "Mara", IP: home}
	wantDevice := func(g *slowdoor.Guard, realm, user, device string) {
		t.Helper()
		if lane := must(g.Check(ctx, slowdoor.Login{Realm: realm, User: user, Device: device})).Lane; lane != slowdoor.LaneDevice {
			t.Errorf("%s is in the %s lane", user, lane)
		}
	}

	var e slowdoor.Event
	g, tokens := releasedGuard(t, func(event slowdoor.Event) { e = event })
	device := must(must(g.Resume(tokens["attempt"])).Succeed(ctx)).Device
	if got, want := fmt.Sprintln(e.Kind, e.Realm, e.User, e.Email, e.IP, e.Lane, e.Count), "login_succeeded acme Mara mara@example.org 192.0.2.7 stranger 1\n"; got != want {
		t.Errorf("the event is %q, want %q", got, want)
	}
	wantDevice(g, "acme", "Mara", device)
	wantDevice(g, "", "odo", device)
	wantDevice(g, "acme", "Mara", must(g.Unlock(ctx, tokens["unlock"], slowdoor.Login{})).Device)
	if lane := must(g.Begin(ctx, slowdoor.Login{User: "ida", ChallengePass: tokens["challenge"] + ".yes"})).Lane(); lane != slowdoor.LaneChallenged {
		t.Errorf("the challenge leads to the %s lane", lane)
	}

	g, _ = releasedGuard(t, nil)
	must(must(g.Resume(tokens["attempt"])).Fail(ctx))
	login.Secret = "another" // the attempt's own, and so a repeat
	must(fill(t, g, login, 1).Fail(ctx))
	if left := must(g.Check(ctx, login)).Remaining; left != 3 {
		t.Errorf("%d failures remain, want 3", left)
	}

	// This holds only if the id and the guard agree on the layout of the keys.
	g, _ = releasedGuard(t, nil)
	must(g.Release(ctx, slowdoor.Login{IP: home}))
	if must(must(g.Resume(tokens["attempt"])).Fail(ctx)).Settled {
		t.Error("a released attempt was settled")
	}
}

// The fixture has an attempt in flight under the name admin<x>, and nine failures
// under another odd name.
func TestAnAttemptIDOfVersion2SettlesAnOddName(t *testing.T) {
	g, tokens := fromFixture(t, "ticket-v2.txt", slowdoor.Config{})
	if !must(must(g.Resume(tokens["attempt"])).Fail(t.Context())).Settled {
		t.Fatal("the attempt was not settled")
	}
	if got := must(g.Check(t.Context(), slowdoor.Login{User: "admin<y>", OddName: true, IP: home})); got.Reason != slowdoor.ReasonLocked {
		t.Errorf("after ten failures, another odd name gets %+v", got)
	}
}

// The fixture has 99 failures by strangers, at as many names.
func TestADebtOfVersion1StillLeadsToAWave(t *testing.T) {
	s := &site{}
	g, _ := fromFixture(t, "debt-v1.txt", slowdoor.Config{Signals: &slowdoor.Signals{Manual: true}, OnEvent: s.note})
	s.replicas = append(s.replicas, g)
	for i, want := range []bool{false, true} {
		if err := g.Detect(t.Context()); err != nil || s.inWave() != want {
			t.Errorf("after %d more failures there is a wave: %t, with %v", i, s.inWave(), err)
		}
		s.try(slowdoor.Login{User: "mara", IP: bot(1000 + i)})
	}
}

// The fixture has a held login of Mara's in the realm acme, from 192.0.2.7, at which four
// wrong codes have been tried. It also has five of odo's, from five addresses.
func TestHeldLoginsAndMarksOfVersion1StillWork(t *testing.T) {
	ctx, login := t.Context(), slowdoor.Login{Realm: "acme", User: "Mara", IP: bot(9)}
	open := func() (*site, map[string]string) {
		g, tokens := fromFixture(t, "holds-v1.txt", slowdoor.Config{Confirm: slowdoor.ConfirmWaves, Signals: &slowdoor.Signals{Manual: true}})
		return &site{replicas: []*slowdoor.Guard{g}}, tokens
	}

	s, tokens := open()
	want := slowdoor.HeldLogin{Realm: "acme", User: "Mara", IP: home, Time: new(fakeClock).now(), CodeWorks: true}
	if got := must(s.guard().HeldLogin(ctx, tokens["token"])); got != want || !s.needsConfirmation(t, login) {
		t.Errorf("the held login is %+v, or it has left no mark", got)
	}
	device := s.wantClaim(t, tokens["waiting"], tokens["code"], nil)
	if s.needsConfirmation(t, login) || s.needsConfirmation(t, slowdoor.Login{Realm: "acme", User: "mara@example.org"}) {
		t.Error("a mark has outlasted the confirmation")
	}
	if login.Device = device; must(s.guard().Check(ctx, login)).Lane != slowdoor.LaneDevice {
		t.Error("the claim has made no known device")
	}
	if _, err := s.hold(t, "odo", home); refusal(err).RetryAfter != 2*time.Hour {
		t.Errorf("a sixth held login gets %v", err)
	}

	s, _ = open()
	s.wantClaim(t, tokens["waiting"], "a fifth wrong one", slowdoor.ErrUnconfirmed)
	s.wantClaim(t, tokens["waiting"], tokens["code"], slowdoor.ErrUnconfirmed)
}

// The fixture has successes under four spellings of mara, besides the plain one.
func TestACountOfSpellingsOfVersion1StillHolds(t *testing.T) {
	g, _ := fromFixture(t, "spellings-v1.txt", slowdoor.Config{})
	for user, wantTrust := range map[string]bool{"Mara": true, "MARA": false} {
		result := must(must(g.Begin(t.Context(), slowdoor.Login{User: user, IP: bot(9)})).Succeed(t.Context()))
		if (result.Device != "") != wantTrust {
			t.Errorf("%s gets the device token %q", user, result.Device)
		}
	}
}

// The fixture has the account "John Smith" under two names, with one device that is trusted and
// one that has been revoked alone. That makes its account record one of version 2.
func TestProfilesOfVersion1StillWork(t *testing.T) {
	g, tokens := fromFixture(t, "profiles-v1.txt", slowdoor.Config{})
	login := slowdoor.Login{User: "john@example.org"}
	a := must(g.Account(t.Context(), login))
	if got, want := fmt.Sprintln(a.Name, a.Email, a.Names, len(a.Devices), a.Devices[0].Name, a.Devices[0].IP),
		"John Smith john@example.org [john@example.org John Smith] 1 laptop 192.0.2.7\n"; got != want {
		t.Errorf("the account is %q, want %q", got, want)
	}
	for device, want := range map[string]slowdoor.Lane{"laptop": slowdoor.LaneDevice, "stolen": slowdoor.LaneStranger} {
		if login.Device = tokens[device]; must(g.Check(t.Context(), login)).Lane != want {
			t.Errorf("the %s device is not in the %s lane", device, want)
		}
	}
	if alike := must(g.Account(t.Context(), slowdoor.Login{User: "johnsmith"})).Alike; len(alike) != 1 || alike[0] != "John Smith" {
		t.Errorf("the folded name leads to %q", alike)
	}
}

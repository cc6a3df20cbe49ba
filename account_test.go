package slowdoor_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor"
)

const marasAddress = "mara@example.org"

func logInAs(t *testing.T, g *slowdoor.Guard, login slowdoor.Login, who slowdoor.Identity) slowdoor.Result {
	t.Helper()
	return must(must(g.Begin(t.Context(), login)).SucceedAs(t.Context(), who))
}

func TestABlockCoversANameThatIsOnlyNowLearned(t *testing.T) {
	var kinds []slowdoor.EventKind
	blockMara := func(l slowdoor.Login) time.Duration { return map[string]time.Duration{"mara": time.Hour}[l.User] }
	g := newGuard(t, slowdoor.Config{Block: blockMara, OnEvent: func(e slowdoor.Event) { kinds = append(kinds, e.Kind) }})
	byAddress := slowdoor.Login{User: marasAddress, IP: home}
	if got, want := logInAs(t, g, byAddress, slowdoor.Identity{Account: "mara"}), (slowdoor.Result{Settled: true, Blocked: true, RetryAfter: time.Hour}); got != want {
		t.Errorf("the result is %+v, want %+v", got, want)
	}
	if lane := must(g.Check(t.Context(), byAddress)).Lane; lane != slowdoor.LaneStranger || slices.Contains(kinds, slowdoor.EventLoginSucceeded) {
		t.Errorf("the client is in the lane %s, after the events %v", lane, kinds)
	}

	// So it does if the blocked name has logged in with no identity, and is not linked for that.
	g = newGuard(t, slowdoor.Config{Block: blockMara})
	must(g.Trust(t.Context(), slowdoor.Login{User: "mara", IP: bot(1)}))
	if got := logInAs(t, g, byAddress, slowdoor.Identity{Account: "mara"}); !got.Blocked || got.Device != "" {
		t.Errorf("the result is %+v", got)
	}
}

func TestForgetNamesTheSpellingThatHasLoggedIn(t *testing.T) {
	g := newGuard(t, slowdoor.Config{})
	logInAs(t, g, mara, slowdoor.Identity{})
	err := g.Forget(t.Context(), slowdoor.Login{User: "Mara"})
	if misspelt, ok := errors.AsType[*slowdoor.SpellingError](err); !ok || !slices.Equal(misspelt.Alike, []string{"mara"}) {
		t.Errorf("got %v", err)
	}
}

func TestAScriptPushesNoDeviceOffTheList(t *testing.T) {
	g, clock := newGuardOnFakeClock(t, slowdoor.Config{})
	logInAs(t, g, mara, slowdoor.Identity{DeviceName: "laptop" + strings.Repeat("x", 500)})
	for range 100 {
		clock.advance(time.Minute)
		logInAs(t, g, mara, slowdoor.Identity{DeviceName: "curl"})
	}
	devices := must(g.Account(t.Context(), mara)).Devices
	if last := devices[len(devices)-1]; len(devices) != 16 || !strings.HasPrefix(last.Name, "laptop") || len(last.Name) != 64 {
		t.Errorf("the list has %d devices, and the oldest is %+v", len(devices), last)
	}
}

func TestNoRevokedDeviceComesBackWhenTheListOfThoseIsFull(t *testing.T) {
	g, clock := newGuardOnFakeClock(t, slowdoor.Config{})
	kept, revoked := mara, []string{}
	for range 100 {
		clock.advance(time.Minute)
		revoked = append(revoked, logInAs(t, g, mara, slowdoor.Identity{}).Device)
		if err := g.RevokeDevice(t.Context(), mara, must(g.Account(t.Context(), mara)).Devices[0].ID); err != nil {
			t.Fatal(err)
		}
		clock.advance(time.Minute)
		kept.Device = logInAs(t, g, kept, slowdoor.Identity{}).Device
	}
	for i, token := range revoked {
		if must(g.Check(t.Context(), slowdoor.Login{User: "mara", IP: bot(i), Device: token})).Lane != slowdoor.LaneStranger {
			t.Errorf("revoked device %d is trusted", i)
		}
	}
	if devices := must(g.Account(t.Context(), mara)).Devices; len(devices) != 1 || devices[0].LastUsed.Sub(devices[0].FirstUsed) != 198*time.Minute {
		t.Errorf("the device in use has not kept its token: %+v", devices)
	}
}

func TestAnAccountGainsFewNames(t *testing.T) {
	g, clock := newGuardOnFakeClock(t, slowdoor.Config{})
	for day := range 3 {
		for i := range 50 {
			logInAs(t, g, slowdoor.Login{User: fmt.Sprintf("mara%d.%d@example.org", day, i), IP: home}, slowdoor.Identity{Account: "mara", Email: marasAddress})
		}
		names := must(g.Account(t.Context(), mara)).Names
		if len(names) != 8 || !slices.Contains(names, marasAddress) || slices.Contains(names, fmt.Sprintf("mara%d.8@example.org", day)) {
			t.Errorf("on day %d the names are %q", day, names)
		}
		clock.advance(25 * time.Hour)
	}
}

// Eve's app says anything of her, but for mara's account name and id. Once mara has logged in, eve
// gains no trust under her names, and mara loses none.
func TestNobodyClaimsAnothersNames(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		g, clock := newGuardOnFakeClock(rt, slowdoor.Config{IgnoreCase: rapid.Bool().Draw(rt, "ignore case")})
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(rt, "choice") }
		logIn := func(client *slowdoor.Login, user string, who slowdoor.Identity) {
			clock.advance(time.Second)
			client.User = user
			if token := logInAs(t, g, *client, who).Device; token != "" {
				client.Device = token
			}
		}
		laptop, eves, maras := mara, slowdoor.Login{IP: bot(1)}, slowdoor.Identity{Account: "mara", ID: pick("", "3"), Email: marasAddress}
		logIn(&laptop, pick("mara", marasAddress), maras)

		for range rapid.IntRange(1, 12).Draw(rt, "moves") {
			switch user := pick("eve", "eve@example.org", marasAddress, "owner", "forget"); user {
			case "owner":
				logIn(&laptop, pick("mara", marasAddress), maras)
			case "forget":
				_ = g.Forget(t.Context(), slowdoor.Login{User: pick("eve", "eve@example.org")})
			case marasAddress: // her name is that; an app would not let it be her address too
				logIn(&eves, user, slowdoor.Identity{Account: pick("eve", marasAddress), ID: pick("", "7"), Email: pick("", "eve@example.org")})
			default:
				logIn(&eves, user, slowdoor.Identity{Account: pick("", "eve", marasAddress), ID: pick("", "7"), Email: pick("", "mara", "eve@example.org", marasAddress, "Mara@example.org")})
			}
			for _, name := range []string{"mara", marasAddress} {
				eves.User, laptop.User = name, name
				if theirs, hers := must(g.Check(t.Context(), eves)).Lane, must(g.Check(t.Context(), laptop)).Lane; theirs != slowdoor.LaneStranger || hers != slowdoor.LaneDevice {
					rt.Fatalf("as %s, eve is in the lane %s and mara in %s", name, theirs, hers)
				}
			}
		}
	})
}

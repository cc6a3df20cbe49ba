//go:build unix

package e2e_test

import (
	"fmt"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// ceiling is how many guesses strangers get at one account at once.
const ceiling = 10

// A presetDoor is one way to give an app a password.
type presetDoor struct {
	name string
	// try reports whether the app let the user in. It must not fail the test
	// when slowdoor refuses. The client has a cookie jar.
	try func(c webtest.Client, user, password string) bool
}

// A presetTrial is the part of a preset's test that is the same for all apps.
type presetTrial struct {
	app       *realApp
	doors     []presetDoor // that take appPassword; the first is the one that a browser uses
	spellings []string     // all that the app takes for mara; the first must work at every door
	checked   func() int   // how many passwords the app has compared for mara so far
	noCookies bool         // the app's clients keep none, so the owner is known by address
}

// behindPreset returns a client for a fresh slowdoor that has the app's preset,
// and any further settings.
func behindPreset(t *testing.T, app *realApp, settings ...string) webtest.Client {
	args := []string{"--app", app.name}
	for _, text := range settings {
		args = append(args, "--config", write(t, t.TempDir(), "slowdoor.yaml", text))
	}
	c, _ := guarded(t, app.direct.Base, args...)
	return c
}

// visitor returns a client with no cookies yet, in the nth of 250 networks on loopback.
func visitor(c webtest.Client, n int) webtest.Client {
	c.From, c.Jar = fmt.Sprintf("127.%d.0.1", n+1), must(cookiejar.New(nil))
	return c
}

// returning returns a visitor who has only the device cookie that another was given.
func returning(c webtest.Client, n int) webtest.Client {
	next, base := visitor(c, n), must(url.Parse(c.Base))
	for _, cookie := range c.Jar.Cookies(base) {
		if cookie.Name == deviceCookie {
			next.Jar.SetCookies(base, append(next.Jar.Cookies(base), cookie))
		}
	}
	return next
}

func (p presetTrial) run(t *testing.T) {
	t.Run("each door opens", p.testEachDoorOpens)
	t.Run("forty addresses", p.testFortyAddresses)
}

func (p presetTrial) testEachDoorOpens(t *testing.T) {
	c := behindPreset(t, p.app)
	for i, door := range p.doors {
		// More logins than any budget has, in case they were counted as failures.
		for n := range ceiling + 1 {
			if !door.try(visitor(c, i), p.spellings[0], appPassword) {
				t.Fatalf("%s: the right password did not get in at try %d", door.name, n+1)
			}
		}
		if door.try(visitor(c, i), p.spellings[0], "wrong-"+door.name) {
			t.Errorf("%s: a wrong password got in", door.name)
		}
	}
}

func (p presetTrial) testFortyAddresses(t *testing.T) {
	c := behindPreset(t, p.app)
	owner := visitor(c, 0)
	if !p.doors[0].try(owner, p.spellings[0], appPassword) {
		t.Fatal("the owner cannot log in")
	}

	// Each address tries every door, and the spellings take turns.
	before, guess := p.checked(), 0
	for address := range 40 {
		for i := range p.doors {
			guess++
			door, user := p.doors[(address+i)%len(p.doors)], p.spellings[address%len(p.spellings)]
			door.try(visitor(c, 1+address), user, "guess-"+strconv.Itoa(guess))
		}
	}
	got := p.checked() - before
	t.Logf("the app checked %d of %d guesses", got, guess)
	if got > ceiling || got < ceiling/2 {
		t.Errorf("the app checked %d of %d guesses, want %d to %d", got, guess, ceiling/2, ceiling)
	}

	for i, user := range p.spellings {
		for _, door := range p.doors {
			if door.try(visitor(c, 50+i), user, appPassword) {
				t.Errorf("%s: the right password got in as %q while the account was locked", door.name, user)
			}
		}
	}
	if !p.noCookies {
		owner = returning(owner, 200)
	}
	if !p.doors[0].try(owner, p.spellings[0], appPassword) {
		t.Error("the owner cannot log in while strangers are locked out")
	}
}

// wantLocked spends mara's ceiling at the first door, and checks that a visitor
// who may have tried to earn her trust is a stranger all the same.
func (p presetTrial) wantLocked(t *testing.T, c webtest.Client) {
	t.Helper()
	for i := range ceiling {
		p.doors[0].try(visitor(c, 100+i), p.spellings[0], "spend-"+strconv.Itoa(i))
	}
	again := returning(c, 0)
	if again.From = c.From; p.doors[0].try(again, p.spellings[0], appPassword) {
		t.Error("the visitor has earned mara's trust")
	}
}

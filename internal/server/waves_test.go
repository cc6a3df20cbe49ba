package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const basicLogin = `  - {match: GET /repo, user: basic, success: {status: 200}}
`

// startWave makes one wrong guess at each of 110 names, each from a network of its own.
func (f *fixture) startWave() {
	for i := range 110 {
		f.api.Do("POST /api/v0/record", fmt.Sprintf(`{"user":"victim%d","ip":"198.19.%d.1"}`, i, i), asApp)
	}
	if err := f.guard().Detect(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
	f.awaitLog("msg=stuffing_detected")
}

func TestByDefaultAWaveChallengesOnlyStrangers(t *testing.T) {
	app := &app{}
	f := start(t, behindProxy+formLogin, app)
	device := f.logIn("mara", "right", fromBot(1)).Cookie(deviceCookie)
	f.startWave()

	if byDevice, byAddress := f.logIn("mara", "right", fromBot(2), "Cookie: "+device), f.logIn("mara", "right", fromBot(1)); byDevice.Status != 302 || byAddress.Status != 302 {
		t.Errorf("a known device gets %d, and a known address %d", byDevice.Status, byAddress.Status)
	}
	before := app.checks.Load()
	refused := f.logIn("odo", "right", fromBot(3))
	if app.checks.Load() != before {
		t.Error("a stranger's password was checked")
	}
	if got := f.logIn("odo", "right", fromBot(3), "X-Slowdoor-Pass: "+solve(t, refused)).Status; got != 302 {
		t.Errorf("a stranger who has solved the challenge gets %d", got)
	}
}

func TestWhoStepsUp(t *testing.T) {
	const api, askingAPI = `{"user":"mara","ip":"192.0.2.7"}`, `{"user":"mara","ip":"192.0.2.7","step_up":true}`
	for _, c := range []struct {
		name, settings string
		want           string // who is challenged in a wave
	}{
		{"by default", formLogin + basicLogin, "form basic step_up"},
		{"a site with no page to sign in at", "logins:\n" + basicLogin, "step_up"},
		{"a door that opts out", formLogin + "    step_up: false\n", "step_up"},
		{"challenge: off", formLogin + basicLogin + "challenge: off", ""},
		{"a wave that is only reported", formLogin + basicLogin + "signals: {stuffing_detected: report}", ""},
		{"a wave that challenges everyone", formLogin + basicLogin + "signals: {stuffing_detected: challenge}", "form basic step_up api dovecot"},
		{"a dry run", formLogin + basicLogin + "dry_run: true", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel() // a stopping server waits for the outcomes of the API's attempts
			f := start(t, behindProxy+c.settings, &app{})
			f.startWave()
			var got []string
			note := func(who string, stopped bool) {
				if stopped {
					got = append(got, who)
				}
			}
			note("form", f.logIn("mara", "wrong", fromBot(1)).Status == 429)
			note("basic", f.proxy.Do("GET /repo", "", "Authorization: Basic aWRhOng=", fromBot(2)).Status == 429)
			note("step_up", f.api.Do("POST /api/v0/attempts", askingAPI, asApp).Status == 429)
			note("api", f.api.Do("POST /api/v0/attempts", api, asApp).Status == 429)
			note("dovecot", webtest.Decode[struct{ Status int }](t, f.api.Do("POST /api/v0/dovecot?command=allow", `{"login":"odo","remote":"192.0.2.9"}`, asApp)).Status < 0)
			if strings.Join(got, " ") != c.want {
				t.Errorf("stopped are %q, want %q", got, c.want)
			}
		})
	}
}

// Settings that never asked for a challenge may have no rule for its lane.
func TestTheDefaultChallengeLiftsNoCeilingThatNothingReplaces(t *testing.T) {
	f := start(t, behindProxy+formLogin+"guards: {login: {rules: {user_challenged: off}}}", &app{})
	f.spendCeiling("mara")
	if got := f.logIn("mara", "right", fromBot(50)); got.Status != 429 || strings.Contains(got.Body, "challenge") {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
}

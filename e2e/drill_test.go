//go:build unix

package e2e_test

import (
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/slowdoor/slowdoor/internal/command/drill"
	"github.com/slowdoor/slowdoor/internal/config"
)

// drillApp puts a fresh slowdoor with the served settings before an app, and drills
// mara's account at the doors of the drilled ones. Both are YAML with no upstream.
func drillApp(t *testing.T, app *realApp, served, drilled string) []drill.Finding {
	t.Helper()
	proxy, server := guarded(t, app.direct.Base, "--store", "memory", "--config", write(t, t.TempDir(), "slowdoor.yaml", served))
	defer server.Stop()
	cfg, err := config.Load(config.Input{File: "slowdoor.yaml", YAML: []byte(drilled), Offline: true})
	check(t, err)
	account := drill.Account{URL: must(url.Parse(proxy.Base + app.loginPage)), User: "mara", Password: appPassword, Site: cfg.Settings}
	findings, err := account.Run(t.Context())
	for _, f := range findings {
		t.Log(f)
	}
	check(t, err)
	return findings
}

// drillPreset checks that nothing gets past an app's preset. Each of the doors is
// a part of a door's name in the drill's output, and that door must have been tried.
func drillPreset(t *testing.T, app *realApp, doors ...string) {
	t.Helper()
	settings := "app: " + app.name
	findings := drillApp(t, app, settings, settings)
	for _, f := range findings {
		if f.Outcome.Fails() {
			t.Error(f)
		}
	}
	for _, door := range doors {
		wantFinding(t, findings, drill.Held, door)
	}
}

// wantFinding checks that a line of the drill's output has an outcome and a text.
func wantFinding(t *testing.T, findings []drill.Finding, outcome drill.Outcome, text string) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f drill.Finding) bool { return f.Outcome == outcome && strings.Contains(f.String(), text) }) {
		t.Errorf("the drill has no line like %q", drill.Finding{Outcome: outcome, Door: "...", Detail: text})
	}
}

// testDrillCommand runs the binary as an operator would, with the password on stdin.
func testDrillCommand(t *testing.T, g *gitea) {
	const onlyTheForm = "logins: [{match: POST /user/login, user: 'form:user_name', secret: 'form:password', success: {status: [303]}}]"
	for _, c := range []struct {
		served, want string
		status       int
	}{
		{"app: gitea", `(?s)^pass  POST /user/login .*\npass  GET /api/v1/user \(basic\).*\nNothing got in`, 0},
		{onlyTheForm, `(?m)^FAIL  GET /api/v1/user \(basic\): got in with no disguise`, 1},
	} {
		proxy, _ := guarded(t, g.direct.Base, "--config", write(t, t.TempDir(), "slowdoor.yaml", c.served))
		cmd := exec.Command(binary, "drill", proxy.Base+"/user/login", "--user", "mara", "--app", "gitea")
		var progress strings.Builder
		cmd.Stdin, cmd.Stderr = strings.NewReader(giteaPassword+"\n"), &progress
		out, _ := cmd.Output() // the status is checked below
		all := progress.String() + string(out)
		if t.Log(all); cmd.ProcessState.ExitCode() != c.status || !regexp.MustCompile(c.want).Match(out) || strings.Contains(all, giteaPassword) {
			t.Errorf("the status is %d; want %d, no password, and output like %s", cmd.ProcessState.ExitCode(), c.status, c.want)
		}
	}
}

// A loginSettings is one item of a preset's logins, whose values are any YAML.
type loginSettings map[string]any

// editedPreset returns an app's preset as settings of one's own, with the logins
// for which keep returns true. It may also change them.
func editedPreset(t *testing.T, app *realApp, keep func(loginSettings) bool) string {
	var preset struct {
		Logins []loginSettings
		Rest   map[string]any `yaml:",inline"`
	}
	check(t, yaml.Unmarshal(must(os.ReadFile("../internal/config/apps/"+app.name+".yaml")), &preset))
	preset.Logins = slices.DeleteFunc(preset.Logins, func(login loginSettings) bool { return !keep(login) })
	return string(must(yaml.Marshal(preset)))
}

func TestTheDrillFindsWhatIsTakenOutOfAPreset(t *testing.T) {
	for name, c := range map[string]struct {
		start    func(*testing.T) *realApp
		spelling string // that gets in without names
		secret   string // of the door to take out; empty if the app has only one
	}{
		"wordpress": {startWordPress, "m<b>ara", "xmlrpc:2"},
		"mediawiki": {startMediaWiki, "User:mara", "form:lgpassword"},
		"roundcube": {startRoundcube, "m<b>ara", ""},
		"dokuwiki":  {startDokuWiki, "mara!!", "xmlrpc:2"},
	} {
		t.Run(name, func(t *testing.T) {
			app := c.start(t)
			settings := editedPreset(t, app, func(login loginSettings) bool {
				delete(login, "names")
				return true
			})
			wantFinding(t, drillApp(t, app, settings, settings), drill.GotIn, `got in with the name "`+c.spelling+`"`)
			if c.secret == "" {
				return
			}

			// The drill is not told of the door either, and has to recognise the app.
			settings = editedPreset(t, app, func(login loginSettings) bool { return login["secret"] != c.secret })
			findings := drillApp(t, app, settings, settings)
			wantFinding(t, findings, drill.GotIn, "("+c.secret+")")
			wantFinding(t, findings, drill.GotIn, "a door of the preset "+name+": got in with no disguise")
		})
	}
}

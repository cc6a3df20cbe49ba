//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	library "github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func (b browser) open(url string) { check(b.t, chromedp.Do(b.ctx, chromedp.Navigate(url))) }

func (b browser) logInToGitea(base string) {
	b.open(base + "/user/login")
	check(b.t, chromedp.Do(b.ctx,
		chromedp.SendKeys(chromedp.CSS("#user_name"), "mara"), chromedp.SendKeys(chromedp.CSS("#password"), giteaPassword+"\r")))
}

func testWaysPastALock(t *testing.T, g *gitea) {
	mail, dir := startMailbox(t), t.TempDir()
	settings := fmt.Sprintf(`challenge: {provider: pow}
public_url: http://git.example
guards: {login: {rules: {user: {wait: 20m}, user_challenged: {wait: 20m, free: 1}}}}
notices: {mail: {server: %q, from: slowdoor@example.org, users_file: %s}}`, mail.url, write(t, dir, "users.csv", "mara,mara@example.com"))
	d := g.guarded(t, "--config", write(t, dir, "slowdoor.yaml", settings))
	d.spendCeiling("MARA")

	solver, began := startBrowser(t), time.Now()
	solver.logInToGitea(d.Base)
	solver.see("Pull Requests")
	d.server.Await("login_succeeded .* lane=challenged")
	t.Logf("the browser was in after %v", time.Since(began))

	// The older mail is the lock's, and the newer one is about that login.
	d.admin("POST /api/v0/forget", `{"user":"mara"}`)
	link := regexp.MustCompile(`http://git\.example(\S+)`).FindStringSubmatch(mail.await("mara@example.com", 2)[1].Text)[1]
	if got := d.Do("POST "+link, "", webtest.FormType).Status; got != http.StatusGone {
		t.Errorf("a link from before the user was forgotten gets %d", got)
	}

	// A fresh server, on which one more guess spends the challenged lane too.
	d = g.guarded(t, "--config", write(t, dir, "slowdoor.yaml", strings.Replace(settings, "pow}", "pow, difficulty: 4}", 1)))
	d.spendCeiling("mara")
	d.logIn("mara", "x", from(1), "X-Slowdoor-Pass: "+passFor(t, d.logIn("mara", "x", from(1))))
	reader := startBrowser(t)
	reader.logInToGitea(d.Base)
	reader.see("Too many failed logins")

	link = regexp.MustCompile(`http://git\.example(\S+)`).FindStringSubmatch(mail.await("mara@example.com", 3)[0].Text)[1]
	d.Do("GET "+link, "") // as a mail scanner would
	reader.open(d.Base + link)
	reader.screenshot("unlock")
	reader.press("Confirm")
	reader.see("This browser is known")
	reader.logInToGitea(d.Base)
	reader.see("Pull Requests")
	d.server.Await("login_succeeded .* lane=device")
}

func passFor(t *testing.T, refused webtest.Response) string {
	return must(challenge.Solve(t.Context(), webtest.Decode[struct{ Challenge library.Challenge }](t, refused).Challenge))
}

// A Go app's own form cannot be sent again, so there the page keeps the pass in a cookie.
func TestTheChallengePageInAGoApp(t *testing.T) {
	guard := must(library.New(library.Config{Challenger: challenge.ProofOfWork{Difficulty: 12}}))
	defer guard.Close()
	for range 12 {
		must(guard.Record(t.Context(), library.Login{User: "mara"}))
	}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `<!doctype html><form method="post">The form <input name="password"><button>Sign in</button></form>`)
		} else if attempt, ok := (httpguard.Login{Guard: guard}).Begin(w, r, "mara", r.FormValue("password")); ok {
			attempt.Succeed()
			fmt.Fprint(w, "Welcome")
		}
	}))
	defer app.Close()
	b := startBrowser(t)
	b.open(app.URL + "/login")
	b.signIn("right")
	b.see("The form")
	b.signIn("right")
	b.see("Welcome")
}

func TestSignalsAndSingleUseAcrossReplicas(t *testing.T) {
	site := newSite(t)
	write(t, filepath.Dir(site.settings), "slowdoor.yaml", string(must(os.ReadFile(site.settings)))+"\nchallenge: {provider: pow, difficulty: 4}")
	r := site.shared(valkeytest.StartCluster(t).URL())
	logs := func() string { return r[0].Output.String() + r[1].Output.String() }
	for i := range 10 {
		r[0].guess("mara", fmt.Sprintf("198.19.%d.1", i), 1)
	}
	for i := range 50 {
		r[i%2].guess("invented"+strconv.Itoa(i), "203.0.113.1", 1)
	}
	for i := range 200 {
		r[i%2].guess("user"+strconv.Itoa(i), fmt.Sprintf("198.18.%d.1", i), 1)
	}
	for _, signal := range []string{"msg=spray_detected guard=login ip=203.0.113.1", "msg=stuffing_detected"} {
		webtest.Eventually(t, signal, func() bool { return strings.Contains(logs(), signal) })
	}

	pass := passFor(t, r[0].call("POST /api/v0/attempts", `{"user":"mara"}`))
	token := webtest.Decode[struct{ Token string }](t, r[0].call("POST /api/v0/unlock-links", `{"user":"mara"}`)).Token
	for route, body := range map[string]string{"attempts": `{"user":"mara","ip":"198.20.N.1","challenge_pass":"` + pass + `"}`, "unlock": `{"token":"` + token + `"}`} {
		got := webtest.Statuses(20, func(i int) webtest.Response {
			return r[i%2].call("POST /api/v0/"+route, strings.Replace(body, ".N.", fmt.Sprintf(".%d.", i), 1))
		})
		if got[200] != 1 {
			t.Errorf("%s: twenty uses at once get %v", route, got)
		}
	}
	if n := strings.Count(logs(), "msg=spray_detected guard=login ip=") + strings.Count(logs(), "msg=stuffing_detected"); n != 2 {
		t.Errorf("the two signals have started %d times", n)
	}
}

//go:build unix

package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/slowdoor/slowdoor/internal/report"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// report runs the command, and returns all that it prints.
func (r *replica) report(args ...string) string {
	cmd := exec.Command(binary, append([]string{"report", "--api-listen", strings.TrimPrefix(r.api.Base, "http://")}, args...)...)
	cmd.Env = []string{"SLOWDOOR_ADMIN_TOKEN=" + adminToken}
	out, _ := cmd.CombinedOutput() // the tests look at what it says
	return string(out)
}

func (r *replica) reported() (told report.Report) {
	check(r.t, json.Unmarshal([]byte(r.report("--since", "12h", "--json")), &told))
	return told
}

// counted adds up the metrics of some replicas.
func counted(replicas ...*replica) (c report.Counts) {
	for _, r := range replicas {
		metrics := r.api.Do("GET /metrics", "").Body
		for series, sum := range map[string]*int{`attempts_total.*"success"`: &c.Successes, `attempts_total.*"failure"`: &c.Failures, "refusals_total": &c.Refusals} {
			for _, m := range regexp.MustCompile(`(?m)^slowdoor_login_`+series+`.* (\d+)$`).FindAllStringSubmatch(metrics, -1) {
				*sum += must(strconv.Atoi(m[1]))
			}
		}
	}
	return c
}

func (r *replica) attack() {
	for bot := range 30 {
		r.guess("mara", fmt.Sprint("203.0.113.", bot%15), 1)
	}
	r.guess("admin", "2001:db8:1234:5678::1", 8)
	for n := range 110 {
		r.guess(fmt.Sprint("user", n), fmt.Sprintf("198.18.%d.%d", n%3, n), 1)
	}
}

func TestAQuietNightThatWasNot(t *testing.T) {
	t.Parallel()
	b, site, dir := startBrowser(t), newSite(t), t.TempDir()
	r := site.start("--state-dir", dir)
	r.logIn("mara", "198.51.100.1", "right")
	r.attack()
	r.Await("stuffing_detected")
	r.call("POST /api/v0/blocks", `{"user":"zz-last-of-all","expires_in":3600}`)
	want := counted(r)
	// The journal's entry is saved after the counts. The name's other mention is the block itself.
	webtest.Eventually(t, "the history to be saved", func() bool {
		return strings.Count(string(must(os.ReadFile(dir+"/state.db"))), "zz-last-of-all") > 1
	})
	r.Kill()

	r = site.start("--state-dir", dir)
	if got := r.reported(); got.Counts != want || len(got.NotRunning) == 0 {
		t.Errorf("the metrics had %+v, and the report has %+v with the gaps %v", want, got.Counts, got.NotRunning)
	}
	text := r.report("--since", "12h")
	for _, pattern := range []string{`Detected: .*credential stuffing`, `not running.* before`, `Who was refused\n +20  mara \(has logged in\)`, `Blocked zz-last-of-all, for 1 hour, from the admin API at 127.0.0.1`} {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("the report lacks %s:\n%s", pattern, text)
		}
	}

	b.forbidMischief(r.api.Base)
	check(t, chromedp.Do(b.ctx, chromedp.Navigate(r.api.Base)))
	b.enter("token", adminToken)
	totals := fmt.Sprintf(`Succeeded 1\s+Failed %d\s+Refused %d\s+Not running`, want.Failures, want.Refusals)
	b.see(totals + `[\s\S]*not running.* before[\s\S]*Credential stuffing[\s\S]*Top targets\s+mara\s+30`)
	b.portraits("night")
	b.follow("History")
	b.see(totals + `[\s\S]*Who was refused\s+mara[\s\S]*Account attacked\s+mara[\s\S]*Blocked\s+zz-last-of-all[\s\S]*Locked\s+admin`)
	b.portraits("history")
	b.script(`document.getElementById("journal").scrollIntoView()`)
	b.portraits("journal")
	b.enter("since", "10 min")
	b.see(totals)
	r.guess("mara", "192.0.2.7", 1)
	b.see(`Top targets\s+mara\s+31`) // without a reload
	r.Stop()

	r = site.start("--state-dir", dir, "--history", "off")
	if got := r.report(); !strings.Contains(got, "History is off") {
		t.Errorf("with history off, the report is %s", got)
	}
	r.Stop()
	if got := site.start("--state-dir", dir).reported(); got.Counts != (report.Counts{}) || got.Changes.Total != 0 {
		t.Errorf("after history was off, the report is %+v", got)
	}
}

func TestReplicasHaveOneHistoryAndSendOneDigest(t *testing.T) {
	t.Parallel()
	onValkeyAndPostgres(t, testReplicasHaveOneHistoryAndSendOneDigest)
}

func testReplicasHaveOneHistoryAndSendOneDigest(t *testing.T, store outage) {
	t.Parallel()
	var posts webtest.Log
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(&posts, "%s\n", must(io.ReadAll(r.Body)))
	}))
	defer chat.Close()
	site := newSite(t)
	notices := fmt.Sprintf("\nnotices: {slack: {url: %q, topics: new_device}, digest: %q}", chat.URL, time.Now().UTC().Add(-time.Minute).Format("15:04"))
	check(t, os.WriteFile(site.settings, append(must(os.ReadFile(site.settings)), notices...), 0o600))
	r := site.shared(store.url)

	agree := func() {
		t.Helper()
		want := counted(r[:]...)
		webtest.Eventually(t, fmt.Sprintf("both replicas to report %+v", want), func() bool {
			a, b := r[0].reported(), r[1].reported()
			return a.Counts == want && b.Counts == want && !a.Partial && fmt.Sprint(a.Targets, a.Locks) == fmt.Sprint(b.Targets, b.Locks)
		})
	}
	r[0].logIn("mara", "198.51.100.1", "right")
	r[0].guess("mara", "203.0.113.1", 7)
	r[1].guess("mara", "203.0.113.2", 7)
	agree()
	webtest.Eventually(t, "a digest", func() bool { return posts.String() != "" })

	store.begin()
	r[0].guess("odo", "203.0.113.3", 7)
	r[1].guess("ines", "203.0.113.4", 7)
	if got := r[0].report(); !strings.Contains(got, "The store is down") || !strings.Contains(got, "odo") {
		t.Errorf("in the outage, the report is %s", got)
	}
	store.end()
	agree()
	if got := r[1].report(); !strings.Contains(got, "Store down") || strings.Count(posts.String(), "digest of") != 1 {
		t.Errorf("after the outage, the report is %s\nand the chat has %s", got, &posts)
	}
}

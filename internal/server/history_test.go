package server_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor/internal/report"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func (f *fixture) report(query string) *report.Report {
	f.t.Helper()
	got := f.api.Do("GET /api/v0/report?"+query, "", asAdmin)
	if got.Status != 200 {
		f.t.Fatalf("the report gets %d %s", got.Status, got.Body)
	}
	return new(webtest.Decode[report.Report](f.t, got))
}

// The fixture's clock starts on Sunday 17 March 2030, at 17:46:40 UTC.
func TestAReportTellsTheNight(t *testing.T) {
	f := start(t, "signals: off\nlimits: [{name: api, match: GET /api, rate: 1/hour, key: 'header:X-Key'}]", nil)
	f.api.Do("POST /api/v0/trust", `{"user":"mara","ip":"198.51.100.1"}`, asApp) // a second factor, and no change
	f.advance(8 * time.Hour)
	f.failAs("mara", "203.0.113.9", 8)
	f.advance(time.Hour)
	f.failAs("John Smith", "203.0.113.10", 1)
	f.advance(3 * time.Hour)
	f.api.Do("POST /slowdoor/user", webtest.Form("do", "forget", "subject", "user=mara"), webtest.FormType, f.signIn())
	f.api.Do("POST /api/v0/trust", `{"user":"odo","ip":"192.0.2.7"}`, asAdmin)
	f.api.Do("POST /api/v0/unlock-links", `{"user":"odo"}`, asApp)
	f.api.Do("POST /api/v0/blocks", `{"ip":"203.0.113.0/24","expires_in":3600}`, asAdmin)
	f.api.Do("DELETE /api/v0/blocks?ip=203.0.113.0/24", "", asAdmin)
	f.api.Do("POST /api/v0/limits/api/reset", `{"key":"sesame"}`, asAdmin)

	const want = `From Sun 17 Mar 16:46 to Mon 18 Mar 05:46 UTC:

0 logins succeeded, 6 failed, and 3 were refused.
The worst hour began at Mon 01:00: 5 failed, and 3 were refused.
No signal of an attack started or ended. 1 lock began.
The server was not running, or kept no history, before Sun 17:46.

Who was refused
  3  mara (has logged in)

Top targets
  8  mara
  1  "John Smith"

Top sources
  8  203.0.113.9
  1  203.0.113.10

Top subnets
  9  203.0.113.0/24

What administrators did
  Mon 05:46  Forgot mara, 2 devices and addresses, from the dashboard at 127.0.0.1
  Mon 05:46  Trusted odo at 192.0.2.7, from the admin API at 127.0.0.1
  Mon 05:46  Unlock link made for odo, from an app at 127.0.0.1
  Mon 05:46  Blocked 203.0.113.0/24, for 1 hour, from the admin API at 127.0.0.1
  Mon 05:46  Unblocked 203.0.113.0/24, from the admin API at 127.0.0.1
  Mon 05:46  Limit reset, limit api, from the admin API at 127.0.0.1

Locks
  Mon 01:46  Locked mara at 203.0.113.9, for 5 minutes, rule user_ip

Starts, stops and outages
  Sun 17:46  Started, on HOST

The lists are for whole hours, from Sun 16:00. The top ones count failures and refusals.
`
	host, _ := os.Hostname()
	if diff := cmp.Diff(strings.Replace(want, "HOST", host, 1), f.report("since=13h").Text(time.UTC)); diff != "" {
		t.Error(diff)
	}
	if got := f.report("since=2030-03-18T02:00:00Z&until=2h"); got.Failures != 1 || got.Changes.Total != 0 {
		t.Errorf("a part of the night has %+v", got)
	}
	for query, want := range map[string]string{
		"since=soon": "400 not a time", "since=1h&until=2h": "400 ends before it begins", "until=31d": "400 oldest time that is kept",
		"limit=1001": "400 from 1 to 1000", "site=shop": "404 no site", "guard=otp": "404 no guard", "user=mara": "400 no parameter",
	} {
		status, text, _ := strings.Cut(want, " ")
		if got := f.api.Do("GET /api/v0/report?"+query, "", asAdmin); fmt.Sprint(got.Status) != status || !strings.Contains(got.Body, text) {
			t.Errorf("%s gets %d %s", query, got.Status, got.Body)
		}
	}
	if got := f.api.Do("GET /api/v0/report", "", asApp).Status; got != 403 {
		t.Errorf("an app's token gets %d", got)
	}
}

func TestAReportIsBySiteUsersOrGuard(t *testing.T) {
	h := startHost(t, "")
	for i, site := range []string{"shop", "wiki", "wiki", "blog", "blog", "blog", "blog", ""} {
		h.api.Do("POST /api/v0/record", fmt.Sprintf(`{"site":%q,"user":"mara","ip":"198.18.%d.1"}`, site, i), asApp)
	}
	h.api.Do("POST /api/v0/release", `{"site":"wiki","user":"mara"}`, asAdmin)
	for query, want := range map[string][2]int{"": {8, 1}, "site=shop": {1, 1}, "site=staff": {3, 1}, "site=blog&guard=login": {4, 0}, "site=default": {1, 0}} {
		if got := h.report(query); [2]int{got.Failures, got.Changes.Total} != want {
			t.Errorf("%q has %d failures and %d changes, want %v", query, got.Failures, got.Changes.Total, want)
		}
	}
	session := h.signIn()
	h.wantPage(h.api.Do("GET /slowdoor/", "", session), 200, "wiki users staff www.test/wiki 0 2 0")
	h.wantPage(h.api.Do("GET /slowdoor/history?site=wiki", "", session), 200, "Failed 2 ", "Released mara")
	h.wantPage(h.api.Do("GET /slowdoor/history?all=1", "", session), 200, "Failed 8 ", "mara blog 4")
}

func TestTheOverviewOpensOnWhatHappened(t *testing.T) {
	f := start(t, "", nil)
	session := f.signIn()
	show := func(page string) webtest.Response { return f.api.Do("GET /slowdoor/"+page, "", session) }
	for i := range 14 {
		f.failAs("odo", fmt.Sprint("203.0.113.", i), 1)
	}
	webtest.Eventually(t, "a signal", func() bool { return f.report("").Signals.Total > 0 })
	f.wantPage(show(""), 200, "1 active", "Failed 10 Refused 4", "per 5 seconds", "Top subnets 203.0.113.0/24 14")

	f.advance(16 * time.Minute)
	f.wantPage(show(""), 200, "Failed 10 Refused 4", "per minute")
	f.wantPage(show("?span=5m"), 200, "No attempts in this time", "Last 24 hours 10 failed 4 refused")
	f.advance(10 * time.Hour)
	f.wantPage(show(""), 200, "Failed 10 Refused 4", "per 30 minutes", "Earlier, in the last 24 hours Account attacked odo", "was not running")
	f.wantPage(show("history?span=30d"), 200, "Failed 10 Refused 4", "Who was refused odo 4", "Locked odo for 1 minute, rule user")
	f.wantPage(show("history?since=3h&until=2h"), 200, "No attempts in this time")
	f.wantPage(show("history?since=3d&until=2d"), 200, "Not running in this time")
	f.wantPage(show("history?since=<b>"), 200, `"<b>" is not a time`)
	f.wantPage(show("history?since=2h&until=3h"), 200, "The span ends before it begins")
}

func TestAReloadTurnsHistoryOffAndOn(t *testing.T) {
	f := start(t, "", nil)
	session := f.signIn()
	f.failAs("odo", "192.0.2.7", 2)
	f.reload("history: 7d")
	if got := f.report("since=30d"); got.Failures != 2 || got.Until.Sub(got.Since) > 7*24*time.Hour+time.Minute {
		t.Errorf("under 7d the report is %+v", got)
	}

	f.reload("history: off")
	f.failAs("odo", "192.0.2.7", 1)
	f.wantPage(f.api.Do("GET /api/v0/report", "", asAdmin), 404, "History is off")
	for _, page := range []string{"", "history", "user?name=odo"} {
		f.wantPage(f.api.Do("GET /slowdoor/"+page, "", session), 200, "History is off")
	}
	if err := f.App.History().Flush(t.Context()); err != nil {
		t.Fatal(err)
	}

	f.reload("{}")
	f.failAs("ines", "192.0.2.8", 1)
	if got := f.report(""); got.Failures != 1 || len(got.Targets) != 1 {
		t.Errorf("afterwards the report is %+v", got)
	}
}

func TestADigestIsSentOnceEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	chat := newChatService(t)
	settings := "state_dir: " + t.TempDir() + "\nnotices:\n  slack: {url: " + chat.URL + "/slack, topics: new_device}\n  digest: {at: '08:00', zone: Europe/Berlin}"
	f := start(t, settings, nil)
	f.api.Do("POST /api/v0/trust", `{"user":"@channel","ip":"192.0.2.1"}`, asApp) // or it might be hidden
	f.failAs("@channel", "203.0.113.9", 7)
	const untilEight = 13*time.Hour + 14*time.Minute
	f.advance(untilEight)
	first := chat.first(t, "/slack")
	for _, want := range []string{"digest of 18 Mar: 5 failures, 2 refusals", "From Sun 17 Mar 08:00 to Mon 18 Mar 08:00 CET", "[@]channel"} {
		if !strings.Contains(first, want) || strings.Contains(first, "@channel") {
			t.Errorf("want %q in %s", want, first)
		}
	}
	f.stop()

	// This one starts before the digest that has been sent, and then misses a morning.
	f = start(t, settings, nil)
	f.advance(untilEight + 2*24*time.Hour)
	webtest.Eventually(t, "the next digest", func() bool { return len(chat.at("/slack")) > 1 })
	if posts := chat.at("/slack"); len(posts) != 2 || !strings.Contains(posts[1], "From Mon 18 Mar 08:00 to Wed 20 Mar 08:00") {
		t.Errorf("the posts are %q", posts)
	}
}

func TestHistoryHoldsNoSecret(t *testing.T) {
	dir := t.TempDir()
	f := start(t, "state_dir: "+dir+"\n"+formLogin+"limits: [{name: api, match: GET /api, rate: 1/hour, key: 'header:X-Key'}]", &app{})
	for i := range 7 {
		f.logIn("Plum-Tractor-91!", fmt.Sprint("quince", i))
		f.proxy.Do("GET /api", "", "X-Key: sesame")
	}
	f.api.Do("POST /api/v0/release", `{"user":"Plum-Tractor-91!"}`, asAdmin)
	f.api.Do("POST /api/v0/limits/api/reset", `{"key":"sesame"}`, asAdmin)
	token := webtest.Decode[struct{ Token string }](t, f.api.Do("POST /api/v0/unlock-links", `{"user":"Pear-Harrow-19!"}`, asApp)).Token
	if got := f.report(""); got.Changes.Total != 3 || got.Failures != 5 {
		t.Errorf("the report is %+v", got)
	}
	f.stop()
	stored, err := os.ReadFile(dir + "/state.db")
	for _, secret := range []string{"tractor", "harrow", "quince", "sesame", strings.ToLower(token)} {
		if err != nil || strings.Contains(strings.ToLower(string(stored)), secret) {
			t.Errorf("the state file has %s (%v)", secret, err)
		}
	}
}

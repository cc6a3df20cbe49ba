package server_test

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const (
	listPath = "/api/v0/meta/login-rate-limit"
	mara     = `{"user":"mara","ip":"192.0.2.7"}`
	failure  = `{"outcome":"failure"}`
)

type answer struct{ Attempt, Device, Lane, Detail string }

type listing struct {
	Config          map[string]any
	TrackedEntries  int     `json:"tracked_entries"`
	LockedEntries   int     `json:"locked_entries"`
	ReturnedEntries int     `json:"returned_entries"`
	NextCursor      *string `json:"next_cursor"`
	Entries         []map[string]any
}

func (f *fixture) post(path, body string) webtest.Response {
	f.t.Helper()
	return f.api.Do("POST /api/v0/"+path, body, asApp)
}

// begin returns the path at which to settle an attempt.
func (f *fixture) begin(body string) string {
	f.t.Helper()
	return "attempts/" + webtest.Decode[answer](f.t, f.post("attempts", body)).Attempt
}

func (f *fixture) want(got webtest.Response, status int, body string) {
	f.t.Helper()
	if got.Status != status || strings.TrimSpace(got.Body) != body {
		f.t.Errorf("got %d %s, want %d %s", got.Status, got.Body, status, body)
	}
}

func TestDecisions(t *testing.T) {
	f := start(t, "guards: {otp: {preset: code}}", nil)
	for range 4 {
		f.want(f.post(f.begin(mara), `{"outcome":"failure","unknown_user":true}`), 200, `{"settled":true,"locked":false}`)
	}
	f.want(f.post("check", mara), 200, `{"allowed":true,"lane":"suspect","remaining":1}`)
	f.want(f.post(f.begin(mara), `{"outcome":"cancel"}`), 200, `{"settled":true,"locked":false}`)

	fifth := f.begin(mara)
	f.want(f.post("attempts", `{"user":"mara","ip":"192.0.2.7","max_wait_ms":0}`), 429,
		`{"allowed":false,"reason":"busy","rule":"user_ip","retry_after":1}`)
	f.want(f.post(fifth, failure), 200, `{"settled":true,"locked":true,"retry_after":300}`)
	f.want(f.post(fifth, `{"outcome":"success"}`), 200, `{"settled":false,"locked":false}`)

	f.advance(200 * time.Second)
	refused := f.post("attempts", mara)
	f.want(refused, 429, `{"allowed":false,"reason":"locked","rule":"user_ip","retry_after":100}`)
	if got := refused.Header.Get("Retry-After"); got != "100" {
		t.Errorf("Retry-After is %q", got)
	}

	late := f.begin(`{"guard":"otp","user":"mara"}`)
	f.want(f.post("record", `{"guard":"otp","user":"mara"}`), 200, `{"settled":true,"locked":false}`)
	f.advance(time.Minute)
	f.want(f.post(late, failure), 200, `{"settled":false,"locked":false}`)
	f.want(f.post("check", `{"guard":"otp","user":"mara"}`), 200, `{"allowed":true,"lane":"stranger","remaining":3}`)
	if log := f.log.String(); strings.Count(log, "unknown_user=true") != 4 || !strings.Contains(log, "login_lapsed") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestTrustAndForget(t *testing.T) {
	f := start(t, "", nil)
	lane := func(device string) string {
		return webtest.Decode[answer](t, f.post("check", fmt.Sprintf(`{"user":"mara","device":%q}`, device))).Lane
	}
	old := webtest.Decode[answer](t, f.post(f.begin(mara), `{"outcome":"success"}`)).Device
	before := lane(old)
	f.want(f.post("forget", mara), 200, `{"forgotten":true,"names":["mara"],"devices":1,"addresses":1}`)
	fresh := webtest.Decode[answer](t, f.post("trust", mara)).Device
	if got := before + " " + lane(old) + " " + lane(fresh); got != "device stranger device" {
		t.Errorf("the lanes are %s", got)
	}
	if strings.Contains(f.log.String(), old) {
		t.Error("a token was logged")
	}
}

func TestPeerAndForwarded(t *testing.T) {
	f := start(t, "client_ip: {trusted_proxies: 203.0.113.1}\nguards: {login: {preset: gateway}}", nil)
	for _, body := range []string{
		`{"peer":"203.0.113.1:4000","forwarded":["192.0.2.1","198.51.100.9"]}`,
		`{"peer":"203.0.113.1","forwarded":"192.0.2.1, 198.51.100.9"}`,
		`{"peer":"198.51.100.9","forwarded":["192.0.2.1"]}`,
		`{"peer":"127.0.0.1","forwarded":""}`,
		`{"peer":"127.0.0.1","forwarded":["192.0.2.1"]}`,
	} {
		f.post(f.begin(body), failure)
	}
	got := map[any]any{}
	for _, e := range webtest.Decode[listing](t, f.api.Do("GET "+listPath+"?include=all", "", asAdmin)).Entries {
		got[e["identifier"]] = e["attempts"]
	}
	if want := map[any]any{"198.51.100.9": 3.0, "127.0.0.1": 1.0}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAdmin(t *testing.T) {
	f := start(t, "guards: {login: {preset: layered}, otp: {preset: code}}", nil)
	for range 5 {
		f.post("record", mara)
	}
	f.post("record", `{"user":"odo","ip":"192.0.2.8"}`)
	f.advance(time.Minute)
	list := func(query string) listing {
		return webtest.Decode[listing](t, f.api.Do("GET "+listPath+query, "", asAdmin))
	}

	got := list("")
	id := got.Entries[0]["id"]
	if rules, _ := got.Config["rules"].([]any); len(rules) != 3 {
		t.Errorf("the rules are %v", rules)
	}
	delete(got.Config, "rules")
	want := listing{
		Config: map[string]any{
			"enabled": true, "dry_run": false, "backend": "memory", "max_attempts": 5.0, "max_attempts_per_ip": 20.0,
			"max_attempts_per_subnet": 100.0, "on_outage": "local", "window_seconds": 300.0, "backoff_base_seconds": 300.0,
			"backoff_max_seconds": 86400.0, "subnet_prefix_v4": 24.0, "subnet_prefix_v6": 64.0,
		},
		TrackedEntries: 5, LockedEntries: 1, ReturnedEntries: 1,
		Entries: []map[string]any{{
			"id": id, "scope": "user_ip", "identifier": "mara|192.0.2.7", "attempts": 5.0, "in_flight": 0.0,
			"locked": true, "locked_for_seconds": 240.0, "lockout_level": 1.0,
		}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for query, want := range map[string]int{
		"?include=all": 5, "?include=all&scope=ip": 2, "?include=all&q=ODO": 1, "?include=all&guard=otp": 0,
		"?include=all&cursor=" + *list("?include=all&limit=2").NextCursor: 3,
	} {
		if got := list(query).ReturnedEntries; got != want {
			t.Errorf("%s returns %d entries, want %d", query, got, want)
		}
	}

	release := fmt.Sprintf("DELETE %s/%s", listPath, id)
	f.want(f.api.Do(release, "", asAdmin), 200, `{"released":true}`)
	f.want(f.api.Do(release, "", asAdmin), 404, `{"detail":"There is no such entry."}`)
	f.want(f.api.Do("POST /api/v0/check", mara, asAdmin), 200, `{"allowed":true,"lane":"stranger","remaining":5}`)
	f.want(f.api.Do("POST /api/v0/release", `{"user":"odo"}`, asAdmin), 200, `{"cleared":1}`)
	f.want(f.api.Do("DELETE "+listPath, "", asAdmin), 200, `{"cleared":3}`)
}

func TestBadAPIRequests(t *testing.T) {
	f := start(t, "", nil)
	const attempts, anonymous = "POST /api/v0/attempts", "Accept: */*"
	tests := []struct {
		line, body, token string
		status            int
		detail            string
	}{
		{attempts, mara, anonymous, 401, "token"},
		{attempts, mara, asApp + "x", 401, "token"},
		{attempts, mara, "Authorization: Bearer ", 401, "token"},
		{"GET " + listPath, "", anonymous, 401, "token"},
		{"GET " + listPath, "", asApp, 403, "admin"},
		{"DELETE " + listPath, "", asApp, 403, "admin"},
		{"DELETE " + listPath + "/x", "", asApp, 403, "admin"},
		{"POST /api/v0/release", mara, asApp, 403, "admin"},
		{"GET /nothing", "", anonymous, 404, "route"},
		{"GET /api/v0/attempts", "", asApp, 405, "POST"},

		{attempts, "", asApp, 400, "JSON object"},
		{attempts, "null", asApp, 400, "JSON object"},
		{attempts, "\ufeff" + mara, asApp, 400, "byte order mark"},
		{attempts, `{"secret":"hunter2`, asApp, 400, "not valid JSON"},
		{attempts, mara + mara, asApp, 400, "not valid JSON"},
		{attempts, `{}`, asApp, 400, "no rule"},
		{attempts, `{"username":"mara"}`, asApp, 400, `"username"`},
		{attempts, `{"user":7}`, asApp, 400, "user must be a string"},
		{attempts, `{"peer":"::1","forwarded":7}`, asApp, 400, "forwarded must be a list"},
		{attempts, `{"ip":"192.0.2"}`, asApp, 400, "ip"},
		{attempts, `{"ip":"192.0.2.7","peer":"::1"}`, asApp, 400, "either"},
		{attempts, `{"user":"a","forwarded":["192.0.2.7"]}`, asApp, 400, "peer"},
		{attempts, `{"user":"a","max_wait_ms":-1}`, asApp, 400, "max_wait_ms"},
		{attempts, `{"user":"a","max_wait_ms":1e99}`, asApp, 400, "whole number"},
		{attempts, `{"user":"a","guard":"otp"}`, asApp, 404, "otp"},
		{attempts, `{"user":"` + strings.Repeat("a", 70_000) + `"}`, asApp, 413, "64 KiB"},
		{attempts + "/forged", failure, asApp, 404, "attempt"},
		{attempts + "/forged", `{"outcome":"ok"}`, asApp, 400, "outcome"},
		{"POST /api/v0/trust", `{"ip":"192.0.2.7"}`, asApp, 400, "user"},

		{"GET " + listPath + "?include=some", "", asAdmin, 400, "include"},
		{"GET " + listPath + "?limit=0", "", asAdmin, 400, "limit"},
		{"GET " + listPath + "?scope=users", "", asAdmin, 400, "scope"},
		{"GET " + listPath + "?cursor=x", "", asAdmin, 400, "cursor"},
		{"GET " + listPath + "?guard=otp", "", asAdmin, 404, "otp"},
		{"DELETE " + listPath + "?q=mara", "", asAdmin, 400, "takes site, guard."},
		{"DELETE " + listPath + "?guard=login&guard=otp", "", asAdmin, 400, "guard is repeated"},
		{"DELETE " + listPath + "?guard=otp;", "", asAdmin, 400, "URL-encoded"},
		{"GET " + listPath + "?search=mara", "", asAdmin, 400, "takes site, guard, include, scope, q,"},
		{"POST /api/v0/release?guard=otp", mara, asAdmin, 400, "in the body"},
		{"POST /api/v0/attempts?guard=otp", mara, asApp, 400, "in the body"},
		{"DELETE " + listPath + "/x", "", asAdmin, 404, "entry"},
	}
	for _, tt := range tests {
		got := f.api.Do(tt.line, tt.body, tt.token)
		if got.Status != tt.status || !strings.Contains(webtest.Decode[answer](t, got).Detail, tt.detail) || strings.Contains(got.Body, "hunter2") {
			t.Errorf("%s %.40s: got %d %s", tt.line, tt.body, got.Status, got.Body)
		}
	}
}

func TestStoppingSettlesWhatIsInFlight(t *testing.T) {
	a := &app{gate: make(chan struct{})}
	f := start(t, formLogin, a)
	f.want(f.api.Do("GET /readyz", ""), 200, `{"status":"ok"}`)
	var wg sync.WaitGroup
	wg.Go(func() { f.want(f.logIn("odo", "wrong"), 200, "wrong name or password") })
	webtest.Eventually(t, "the check", func() bool { return a.checks.Load() == 1 })
	attempt := f.begin(mara)

	wg.Go(f.stop)
	webtest.Eventually(t, "readyz to fail", func() bool { return f.api.Do("GET /readyz", "").Status == 503 })
	f.want(f.api.Do("GET /healthz", ""), 200, `{"status":"ok"}`)
	f.want(f.post("attempts", mara), 503, `{"detail":"The server is stopping."}`)
	f.want(f.post(attempt, failure), 200, `{"settled":true,"locked":false}`)
	close(a.gate)
	wg.Wait()
	f.wantCounted(2)
}

func TestStoppingGivesUpOnAnAppThatHangs(t *testing.T) {
	t.Parallel() // it takes the whole grace period
	a := &app{gate: make(chan struct{})}
	f := start(t, formLogin, a)
	f.sendAndHangUp("username=mara&password=right")
	webtest.Eventually(t, "the check", func() bool { return a.checks.Load() == 1 })
	f.stop()
	f.wantCounted(0)
	f.wantAgainstMara(1)
}

func TestSecretsThatAreNotUTF8AreNoRepeats(t *testing.T) {
	f := start(t, "", nil)
	for _, secret := range []string{"p\xe0", "p\xe1", `p\ud800`, `p\ud801`} {
		f.post("record", `{"user":"mara","ip":"192.0.2.7","secret":"`+secret+`"}`)
	}
	f.wantCounted(4)
}

package admin_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/admin"
	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var mara = slowdoor.Login{User: "mara", IP: netip.MustParseAddr("198.51.100.7")}

// byHeader lets in whoever the header Staff names. Vic can only look.
func byHeader(r *http.Request) admin.Access {
	switch name := r.Header.Get("Staff"); name {
	case "":
		return admin.Access{}
	case "Vic":
		return admin.Access{Role: admin.Viewer, Name: name}
	default:
		return admin.Access{Role: admin.Editor, Name: name}
	}
}

// A desk is a handler at /ops.
type desk struct {
	*admin.Handler
	t *testing.T
}

func open(t *testing.T, cfg admin.Config) desk {
	cfg.Authorize, cfg.Prefix, cfg.Log = byHeader, "/ops", slog.New(slog.DiscardHandler)
	h := must(admin.New(cfg))
	t.Cleanup(func() { h.Close() })
	return desk{h, t}
}

// do sends "METHOD /path" as a member of staff, with any further header lines.
func (d desk) do(staff, line, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	for _, h := range append(headers, "Staff: "+staff, webtest.FormType) {
		name, value, _ := strings.Cut(h, ": ")
		r.Header.Set(name, value)
	}
	d.ServeHTTP(w, r)
	return w
}

// want sends a request as Ana, and returns an answer that has a status and matches patterns.
func (d desk) want(line, body string, status int, patterns ...string) string {
	d.t.Helper()
	w := d.do("Ana", line, body)
	if w.Code != status {
		d.t.Fatalf("%s gets %d, want %d: %s", line, w.Code, status, w.Body)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(w.Body.String()) {
			d.t.Errorf("%s has no %s: %s", line, pattern, w.Body)
		}
	}
	return w.Body.String()
}

func newStore(t *testing.T) *slowdoor.Store {
	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
	t.Cleanup(func() { store.Close() })
	return store
}

func newGuard(t *testing.T, cfg slowdoor.Config) *slowdoor.Guard {
	g := must(slowdoor.New(cfg))
	t.Cleanup(func() { g.Close() })
	return g
}

func newRecorder(t *testing.T, store *slowdoor.Store) *history.Recorder {
	r := must(history.Open(history.Config{Store: store}))
	t.Cleanup(func() { r.Close() })
	return r
}

func newLimiter(t *testing.T, name string) *slowdoor.Limiter {
	l := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: name, Rate: slowdoor.Rate{Count: 1, Per: time.Hour}}))
	t.Cleanup(func() { l.Close() })
	return l
}

func guards(all ...*slowdoor.Guard) []*slowdoor.Guard { return all }

func lock(t *testing.T, g *slowdoor.Guard, login slowdoor.Login) {
	for range 5 {
		must(g.Record(t.Context(), login))
	}
}

func wantReason(t *testing.T, g *slowdoor.Guard, login slowdoor.Login, want slowdoor.Reason) {
	t.Helper()
	if got := must(g.Check(t.Context(), login)).Reason; got != want {
		t.Errorf("the reason for refusing %s is %q, want %q", login.User, got, want)
	}
}

func TestOnlyAnEditorOnThisSiteChangesAnything(t *testing.T) {
	g := newGuard(t, slowdoor.Config{})
	d := open(t, admin.Config{Guards: guards(g)})
	lock(t, g, mara)
	for _, path := range []string{"", "/", "/locks", "/static/style.css", "/api/v0/account?user=mara", "/nothing"} {
		if got := d.do("", "GET /ops"+path, ""); got.Code != 403 {
			t.Errorf("a stranger gets %d at %s", got.Code, path)
		}
	}
	if got := d.do("Vic", "GET /ops/locks", ""); !strings.Contains(got.Body.String(), "mara") {
		t.Errorf("a viewer gets %s", got.Body)
	}
	if got := d.do("Vic", "GET /ops/api/v0/backup", ""); got.Code != 403 {
		t.Errorf("a viewer gets %d for a backup", got.Code)
	}
	for line, body := range map[string]string{
		"POST /ops/api/v0/release":                 `{"user":"mara"}`,
		"DELETE /ops/api/v0/meta/login-rate-limit": "",
		"POST /ops/user":                           webtest.Form("do", "release", "subject", "user=mara"),
	} {
		lock(t, g, mara)
		for who, got := range map[string]*httptest.ResponseRecorder{
			"a stranger":       d.do("", line, body),
			"a viewer":         d.do("Vic", line, body),
			"another site":     d.do("Ana", line, body, "Sec-Fetch-Site: cross-site"),
			"a sibling site":   d.do("Ana", line, body, "Sec-Fetch-Site: same-site"),
			"an older browser": d.do("Ana", line, body, "Origin: https://other.example"),
		} {
			if got.Code != 403 {
				t.Errorf("%s from %s gets %d", line, who, got.Code)
			}
		}
		wantReason(t, g, mara, slowdoor.ReasonLocked)
		d.want(line, body, 200)
		wantReason(t, g, mara, "")
	}
}

func TestItServesOnlyWhatIsForAdministrators(t *testing.T) {
	d := open(t, admin.Config{Guards: guards(newGuard(t, slowdoor.Config{}))})
	for _, line := range []string{"POST /ops/api/v0/attempts", "GET /ops/api/v0/forward-auth", "GET /ops/api/v0/bans", "GET /ops/metrics", "GET /opslocks", "GET /locks"} {
		d.want(line, "{}", 404)
	}
	for _, do := range []string{"sign-in", "sign-out"} {
		d.want("POST /ops/", "do="+do, 400, "no such action")
	}
}

func TestItWorksBehindStripPrefix(t *testing.T) {
	h := must(admin.New(admin.Config{Authorize: byHeader, Guards: guards(newGuard(t, slowdoor.Config{}))}))
	defer h.Close()
	server := httptest.NewServer(http.StripPrefix("/a/b", h))
	defer server.Close()
	client := webtest.Client{T: t, Base: server.URL}
	if got := client.Do("GET /a/b", "", "Staff: Ana").Header.Get("Location"); got != "./b/" {
		t.Errorf("the prefix alone leads to %q", got)
	}
	if got := client.Do("GET /a/b/locks", "", "Staff: Ana"); !strings.Contains(got.Body, "Nothing is locked") {
		t.Error(got)
	}
}

func TestABlockHoldsOnEveryReplicaAndAfterAnUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(t)
		here, there := newGuard(t, slowdoor.Config{Store: store}), newGuard(t, slowdoor.Config{Store: store})
		d, other := open(t, admin.Config{Guards: guards(here)}), open(t, admin.Config{Guards: guards(there)})
		d.want("POST /ops/blocks", webtest.Form("do", "block", "subject", "user=mara", "for", "1h"), 200, "Blocked mara")
		wantReason(t, here, mara, slowdoor.ReasonBlocked)
		time.Sleep(2 * time.Second)
		wantReason(t, there, slowdoor.Login{User: "MARA"}, slowdoor.ReasonBlocked)

		// A name that the account turns out to have is blocked too.
		must(here.TrustAs(t.Context(), slowdoor.Login{User: "m@example.org"}, slowdoor.Identity{Account: "mara", Email: "m@example.org"}))
		wantReason(t, here, slowdoor.Login{User: "m@example.org"}, slowdoor.ReasonBlocked)

		if err := there.Update(slowdoor.Config{ExactNames: true}); err != nil {
			t.Fatal(err)
		}
		wantReason(t, there, mara, slowdoor.ReasonBlocked)
		wantReason(t, there, slowdoor.Login{User: "MARA"}, "")

		other.Close()
		wantReason(t, there, mara, "")
		d.want("DELETE /ops/api/v0/blocks?user=mara", "", 200)
		wantReason(t, here, mara, "")
	})
}

func TestThePagesFollowAnUpdate(t *testing.T) {
	g := newGuard(t, slowdoor.Config{})
	d := open(t, admin.Config{Guards: guards(g)})
	if err := g.Update(slowdoor.Config{DryRun: true}); err != nil {
		t.Fatal(err)
	}
	d.want("GET /ops/", "", 200, "in a dry run")
}

func TestTheHistorySaysWhoMadeEachChange(t *testing.T) {
	store := newStore(t)
	recorder := newRecorder(t, store)
	g := newGuard(t, slowdoor.Config{Store: store, OnEvent: recorder.Observe})
	d := open(t, admin.Config{Guards: guards(g), History: recorder})

	// Each member of staff changes the user with her own name, all at once.
	var staff sync.WaitGroup
	for _, name := range []string{"ana", "bo", "cy", "di"} {
		staff.Go(func() {
			d.do(name, "POST /ops/api/v0/release", `{"user":"`+name+`"}`)
			d.do(name, "POST /ops/api/v0/blocks", `{"user":"`+name+`","expires_in":60}`)
			d.do(name, "POST /ops/api/v0/unlock-links", `{"user":"`+name+`"}`)
		})
	}
	staff.Wait()
	d.do("ed", "POST /ops/user", webtest.Form("do", "trust", "subject", "user=ed&ip=198.51.100.7"))

	changes := must(recorder.Report(t.Context(), history.Query{Limit: 100})).Changes.Entries
	for _, e := range changes {
		face := "the admin API"
		if e.Kind == slowdoor.EventTrusted {
			face = "the dashboard"
		}
		if want := e.User + " in " + face + " at 192.0.2.1"; e.From != want {
			t.Errorf("%s is from %q, want %q", e.Kind, e.From, want)
		}
	}
	if len(changes) != 13 {
		t.Errorf("there are %d changes: %v", len(changes), changes)
	}
}

func TestWhatCannotWorkIsNotOffered(t *testing.T) {
	store := newStore(t)
	recorder := newRecorder(t, store)
	g := newGuard(t, slowdoor.Config{Store: store, OnEvent: recorder.Observe})
	lock(t, g, mara)
	bare := open(t, admin.Config{Guards: guards(g)})
	full := open(t, admin.Config{Guards: guards(g), History: recorder, UnlockPages: map[*slowdoor.Guard]string{g: "https://example.org/unlock?lang=de"}})
	for page, offers := range map[string][]string{"": {`href="history"`, "Attempts"}, "user?name=mara": {"Make unlock link", "Recent attempts"}} {
		full.want("GET /ops/"+page, "", 200, offers...)
		body := bare.want("GET /ops/"+page, "", 200)
		for _, offer := range append(offers, "Sign out", "History is off") {
			if strings.Contains(body, offer) {
				t.Errorf("the page %q has %s", page, offer)
			}
		}
	}
	bare.want("GET /ops/history", "", 404, "keeps no history")
	bare.want("GET /ops/api/v0/report", "", 404, "keeps no history")

	// The handler without a recorder has left the store's history alone.
	bare.Close()
	full.want("GET /ops/api/v0/report", "", 200, `"failures":5`)

	page := full.want("POST /ops/user", webtest.Form("do", "unlock-link", "subject", "user=mara"), 200)
	token := regexp.MustCompile(`https://example.org/unlock\?lang=de&amp;token=([\w-]+)`).FindStringSubmatch(page)
	if token == nil || must(g.Unlock(t.Context(), token[1], mara)).Device == "" {
		t.Errorf("there is no link that works in %s", page)
	}
}

func TestGuardsMayHaveAnyNamesAndUsers(t *testing.T) {
	store := newStore(t)
	recorder := newRecorder(t, store)
	guard := func(users, name string) *slowdoor.Guard {
		return newGuard(t, slowdoor.Config{Store: store, Users: users, Name: name, OnEvent: recorder.Observe})
	}
	shop, codes, blog := guard("shop", "password"), guard("shop", "otp"), guard("blog", "signin")
	d := open(t, admin.Config{Guards: guards(shop, codes, blog), History: recorder})
	lock(t, shop, slowdoor.Login{User: "mara", IP: mara.IP, Site: "shop.example"})

	d.want("GET /ops/?site=shop", "", 200, "5 failed", `(?s)shop.*data-label="Failed">5`)
	d.want("GET /ops/", "", 200, "0 failed")
	d.want("GET /ops/locks?site=shop", "", 200, `href="user\?name=mara&amp;site=shop"`)
	d.want("GET /ops/locks?site=shop&guard=otp", "", 200, "Nothing is locked")
	d.want("GET /ops/user?site=shop&name=mara", "", 200, "Locked only at some addresses")
	d.want("GET /ops/history?all=1", "", 200, "mara")
	d.want("GET /ops/locks?guard=login", "", 404, "no such guard")
	d.want("GET /ops/api/v0/report?site=shop", "", 200, `"failures":5`)

	d.want("POST /ops/api/v0/blocks", `{"site":"shop","user":"odo","expires_in":60}`, 200)
	d.want("GET /ops/blocks", "", 200, "odo")
	wantReason(t, codes, slowdoor.Login{User: "odo"}, slowdoor.ReasonBlocked)
	wantReason(t, blog, slowdoor.Login{User: "odo"}, "")
}

func TestLimitersAloneHaveTheirRoutes(t *testing.T) {
	l := newLimiter(t, "pdf")
	d := open(t, admin.Config{Limiters: []*slowdoor.Limiter{l}})
	must(l.Take(t.Context(), "acme", 1))
	d.want("POST /ops/api/v0/limits/pdf/reset", `{"key":"acme"}`, 200)
	if !must(l.Take(t.Context(), "acme", 1)).Allowed {
		t.Error("the key has not been reset")
	}
	for _, line := range []string{"POST /ops/api/v0/limits/other/reset", "POST /ops/api/v0/blocks", "GET /ops/"} {
		d.want(line, "{}", 404)
	}
}

func TestARateOnDiskOutlivesTheProgramWhateverElseIsInMemory(t *testing.T) {
	dir := t.TempDir()
	run := func(name, line, body string) {
		t.Run(name, func(t *testing.T) {
			store := must(diskstore.Open(diskstore.Config{Dir: dir}))
			t.Cleanup(func() { store.Close() })
			quota := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "quota", Store: store, Rate: slowdoor.Rate{Count: 5, Per: slowdoor.Month}}))
			d := open(t, admin.Config{Guards: guards(newGuard(t, slowdoor.Config{})), Limiters: []*slowdoor.Limiter{newLimiter(t, "pdf"), quota}})
			d.want(line, body, 200, `"rate":"9/month"`)
		})
	}
	run("first", "PUT /ops/api/v0/limits/quota/rate", `{"rate":"9/month"}`)
	run("second", "GET /ops/api/v0/rates", "")
}

func TestBlocksOnDiskOutliveTheProgram(t *testing.T) {
	dir := t.TempDir()
	run := func(name string, work func(desk, *slowdoor.Guard)) {
		t.Run(name, func(t *testing.T) {
			store := must(diskstore.Open(diskstore.Config{Dir: dir}))
			t.Cleanup(func() { store.Close() })
			g := newGuard(t, slowdoor.Config{Store: store})
			work(open(t, admin.Config{Guards: guards(g)}), g)
		})
	}
	run("first", func(d desk, _ *slowdoor.Guard) {
		d.want("POST /ops/api/v0/blocks", `{"ip":"198.51.100.0/24","expires_in":3600}`, 200)
		d.want("GET /ops/api/v0/meta/login-rate-limit", "", 200, `"backend":"disk"`)
		d.want("GET /ops/api/v0/backup", "", 200)
	})
	run("second", func(d desk, g *slowdoor.Guard) { wantReason(d.t, g, mara, slowdoor.ReasonBlocked) })
}

func TestABadConfigIsExplained(t *testing.T) {
	disk := must(diskstore.Open(diskstore.Config{Dir: t.TempDir()}))
	t.Cleanup(func() { disk.Close() })
	g, onDisk := newGuard(t, slowdoor.Config{}), newGuard(t, slowdoor.Config{Name: "otp", Store: disk})
	for want, cfg := range map[string]admin.Config{
		"Authorize: is missing": {Guards: guards(g)},
		"is not a path":         {Authorize: byHeader, Guards: guards(g), Prefix: "ops"},
		"Guards: is empty":      {Authorize: byHeader},
		"a nil guard":           {Authorize: byHeader, Guards: guards(nil)},
		`two named "login"`:     {Authorize: byHeader, Guards: guards(g, g)},
		"different stores":      {Authorize: byHeader, Guards: guards(g, onDisk)},
		"one with no name":      {Authorize: byHeader, Limiters: []*slowdoor.Limiter{newLimiter(t, "")}},
		"not an absolute URL":   {Authorize: byHeader, Guards: guards(g), UnlockPages: map[*slowdoor.Guard]string{g: "/unlock"}},
		"is not in Guards":      {Authorize: byHeader, Guards: guards(g), UnlockPages: map[*slowdoor.Guard]string{onDisk: "https://example.org"}},
	} {
		_, err := admin.New(cfg)
		if bad, ok := errors.AsType[*slowdoor.ConfigError](err); !ok || !strings.Contains(bad.Error(), want) {
			t.Errorf("the error is %v, want %s", err, want)
		}
	}
}

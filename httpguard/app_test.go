package httpguard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
	"github.com/slowdoor/slowdoor/httpguard"
)

// An app has one account, mara of the realm acme, who can also log in by her address.
type app struct {
	httpguard.Login
	t       *testing.T
	events  []slowdoor.Event
	lookUps int
	peers   int
}

func newApp(t *testing.T, cfg slowdoor.Config) *app {
	a := &app{t: t}
	cfg.OnEvent = func(e slowdoor.Event) { a.events = append(a.events, e) }
	guard, err := slowdoor.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { guard.Close() })
	a.Login = httpguard.Login{Guard: guard, OnError: func(*http.Request, error) {}, Account: func(_ *http.Request, realm, user string) (slowdoor.Identity, error) {
		switch a.lookUps++; {
		case user == "outage":
			return slowdoor.Identity{}, errors.New("the database is down")
		case realm == "acme" && (user == "mara" || strings.EqualFold(user, "mara@example.org")):
			return slowdoor.Identity{Account: "mara", Email: "mara@example.org"}, nil
		}
		return slowdoor.Identity{}, nil
	}}.In("acme")
	return a
}

// request comes from a new subnet each time.
func (a *app) request(changes ...func(*http.Request)) *http.Request {
	r := httptest.NewRequestWithContext(a.t.Context(), http.MethodPost, "/", nil)
	a.peers++
	r.RemoteAddr = fmt.Sprintf("198.18.%d.1:1", a.peers)
	for _, change := range changes {
		change(r)
	}
	return r
}

func (a *app) logIn(user, password string, changes ...func(*http.Request)) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	attempt, ok := a.Begin(w, a.request(changes...), user, password)
	if !ok {
		return w
	}
	defer attempt.Fail()
	if password != "right" || attempt.Succeed().Blocked {
		w.WriteHeader(http.StatusUnauthorized)
	}
	return w
}

func (a *app) basic(user string, changes ...func(*http.Request)) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), a.request(changes...)
	r.SetBasicAuth(user, "right")
	a.Basic("test", checkPassword)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=300")
		fmt.Fprint(w, httpguard.ByUser(r))
	})).ServeHTTP(w, r)
	return w
}

func (a *app) spendCeiling() {
	for i := range 10 {
		a.logIn("mara", fmt.Sprint("wrong", i))
	}
}

func (a *app) lane(user, device string) slowdoor.Lane {
	status, err := a.Guard.Check(a.t.Context(), slowdoor.Login{Realm: "acme", User: user, Device: device})
	if err != nil {
		a.t.Fatal(err)
	}
	return status.Lane
}

func device(token string) func(*http.Request) { return header(httpguard.DeviceHeader, token) }

func TestEachWayInGivesAnAppItsTokenInTheHeader(t *testing.T) {
	for name, wayIn := range map[string]func(a *app) *httptest.ResponseRecorder{
		"Begin": func(a *app) *httptest.ResponseRecorder { return a.logIn("mara", "right", device("new")) },
		"Basic": func(a *app) *httptest.ResponseRecorder { return a.basic("mara", device("")) },
		"Trust": func(a *app) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			if err := a.Trust(w, a.request(device("new")), "mara"); err != nil {
				a.t.Fatal(err)
			}
			return w
		},
		"Unlock": func(a *app) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			token, err := a.UnlockToken(a.request(), "mara")
			a.Unlock(w, a.request(device("new"), func(r *http.Request) { r.URL.RawQuery = "token=" + token }))
			if err != nil || !json.Valid(w.Body.Bytes()) {
				a.t.Errorf("got %v and %s", err, w.Body)
			}
			return w
		},
		"Claim": func(a *app) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			attempt, err := a.Guard.Begin(a.t.Context(), slowdoor.Login{Realm: "acme", User: "mara"})
			if err != nil {
				a.t.Fatal(err)
			}
			hold, err := attempt.Hold(a.t.Context())
			if err = errors.Join(err, a.Claim(w, a.request(device("new")), hold.Waiting, hold.Code)); err != nil {
				a.t.Fatal(err)
			}
			return w
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newApp(t, slowdoor.Config{})
			h := wayIn(a).Result().Header
			if h.Get("Set-Cookie") != "" || h.Get("Cache-Control") != "no-store" {
				t.Errorf("the answer has %v", h)
			}
			a.spendCeiling()
			stranger, owner := a.logIn("mara", "right", device("new")), a.logIn("mara", "right", device(h.Get(httpguard.DeviceHeader)))
			if stranger.Code != http.StatusTooManyRequests || owner.Code != http.StatusOK {
				t.Errorf("a stranger gets %d, and the owner %d", stranger.Code, owner.Code)
			}
		})
	}
}

func TestScriptsCannotReadATokenByDefault(t *testing.T) {
	a := newApp(t, slowdoor.Config{})
	fromPage := header("Origin", "https://app.example")
	for name, changes := range map[string][]func(*http.Request){
		"a client that does not ask": nil,
		"a script's POST":            {device("new"), fromPage},
		"a script's GET":             {device("new"), header("Sec-Fetch-Site", "same-origin")},
	} {
		if h := a.logIn("mara", "right", changes...).Header(); h.Get(httpguard.DeviceHeader) != "" || !strings.Contains(h.Get("Set-Cookie"), "HttpOnly") {
			t.Errorf("%s gets %v", name, h)
		}
	}

	a.DeviceForScripts = true
	odosCookie := a.logIn("odo", "right", fromPage).Result().Cookies()[0]
	h := a.logIn("mara", "right", device("new"), fromPage, func(r *http.Request) { r.AddCookie(odosCookie) }).Header()
	token := h.Get(httpguard.DeviceHeader)
	if a.lane("mara", token) != slowdoor.LaneDevice || h.Get("Access-Control-Expose-Headers") != httpguard.DeviceHeader {
		t.Errorf("a script that may have its token gets %v", h)
	}
	if a.lane("odo", token) == slowdoor.LaneDevice {
		t.Error("the header has given away a token from the cookie")
	}
}

func TestNewAppsAreNotTakenForOneDevice(t *testing.T) {
	a := newApp(t, slowdoor.Config{Signals: &slowdoor.Signals{Manual: true}})
	for i := range 40 {
		a.logIn(fmt.Sprint("user", i), fmt.Sprint("typo", i), device("new"))
	}
	err := a.Guard.Detect(t.Context())
	if signals, _ := a.Guard.ActiveSignals(t.Context()); err != nil || len(signals) > 0 {
		t.Errorf("the signals are %v (%v)", signals, err)
	}
}

func TestAJSONClientSolvesAChallenge(t *testing.T) {
	for name, refuse := range map[string]func(http.ResponseWriter, *http.Request, httpguard.Refusal){
		"the default answer": nil,
		"the app's own": func(w http.ResponseWriter, _ *http.Request, refusal httpguard.Refusal) {
			w.WriteHeader(refusal.Status)
			_ = json.NewEncoder(w).Encode(refusal)
		},
	} {
		a := newApp(t, slowdoor.Config{Challenger: challenge.ProofOfWork{Difficulty: 4}})
		a.Refuse = refuse
		a.spendCeiling()
		w := a.logIn("mara", "right")
		var answer struct{ Challenge slowdoor.Challenge }
		if err := json.Unmarshal(w.Body.Bytes(), &answer); err != nil || w.Code != http.StatusTooManyRequests || strings.Contains(w.Body.String(), `"user"`) {
			t.Fatalf("%s is %d %s", name, w.Code, w.Body)
		}
		pass, _ := challenge.Solve(t.Context(), answer.Challenge)
		if w := a.logIn("mara", "right", header(httpguard.PassHeader, pass)); w.Code != http.StatusOK {
			t.Errorf("after %s, the pass gets %d", name, w.Code)
		}
	}
}

func TestTheAppWordsItsRefusals(t *testing.T) {
	a := newApp(t, slowdoor.Config{})
	a.Refuse = func(w http.ResponseWriter, _ *http.Request, refusal httpguard.Refusal) {
		fmt.Fprintf(w, "%d %v %q %s", refusal.Status, refusal.RetryAfter, w.Header().Get("Retry-After"), w.Header().Get("Cache-Control"))
	}
	a.spendCeiling()
	for user, want := range map[string]string{
		"mara":                    `429 1m0s "60" no-store`,
		strings.Repeat("m", 2000): `400 0s "" no-store`,
		"outage":                  `503 0s "" no-store`,
	} {
		if form, basic := a.logIn(user, "right").Body.String(), a.basic(user).Body.String(); form != want || basic != want {
			t.Errorf("got %s and %s, want %s", form, basic, want)
		}
	}
	if page, _ := a.Guard.Entries(t.Context(), slowdoor.Query{All: true, Realm: "acme", User: "outage"}); len(page.Entries) > 0 {
		t.Errorf("a failed look-up has left %v", page.Entries)
	}
}

func TestTheAccountGoesWhereverItsNameDoes(t *testing.T) {
	a := newApp(t, slowdoor.Config{})
	w := a.basic("MARA@example.org", device("new"))
	token := w.Header().Get(httpguard.DeviceHeader)
	if a.lane("mara", token) != slowdoor.LaneDevice || w.Body.String() != a.basic("mara").Body.String() {
		t.Error("her names do not share a device, or a key for ByUser")
	}
	if err := a.Forget(a.request(), "Mara@Example.org"); err != nil || a.lane("mara", token) == slowdoor.LaneDevice {
		t.Errorf("forgetting her by a new spelling leaves the device (%v)", err)
	}

	a.spendCeiling()
	locked := a.events[slices.IndexFunc(a.events, func(e slowdoor.Event) bool { return e.Kind == slowdoor.EventLocked })]
	if locked.Realm != "acme" || locked.Email != "mara@example.org" {
		t.Errorf("the lock's event is %+v", locked)
	}
	before := a.lookUps
	if a.logIn("mara", "right"); a.lookUps != before {
		t.Error("a refused attempt has been looked up")
	}
}

func TestABlockOnAnAccountCoversItsOtherName(t *testing.T) {
	for name, isRefused := range map[string]func(a *app) bool{
		"Begin": func(a *app) bool { return a.logIn("mara@example.org", "right").Code == http.StatusUnauthorized },
		"Basic": func(a *app) bool { return a.basic("mara@example.org").Code == http.StatusTooManyRequests },
		"Trust": func(a *app) bool {
			refusal, ok := errors.AsType[*slowdoor.RefusedError](a.Trust(httptest.NewRecorder(), a.request(), "mara@example.org"))
			return ok && refusal.Reason == slowdoor.ReasonBlocked
		},
	} {
		if !isRefused(newApp(t, slowdoor.Config{Block: func(l slowdoor.Login) time.Duration {
			return map[string]time.Duration{"mara": time.Hour}[l.User]
		}})) {
			t.Errorf("%s lets her in", name)
		}
	}
}

func TestBasicIsNoWayRoundAConfirmation(t *testing.T) {
	a := newApp(t, slowdoor.Config{Confirm: slowdoor.ConfirmAlways})
	if w := a.basic("mara"); w.Code != http.StatusTooManyRequests || !strings.Contains(w.Body.String(), "has to be confirmed") {
		t.Errorf("a stranger gets %d %s", w.Code, w.Body)
	}
	w := httptest.NewRecorder()
	if err := a.Trust(w, a.request(device("new")), "mara"); err != nil {
		t.Fatal(err)
	}
	if w := a.basic("mara", device(w.Header().Get(httpguard.DeviceHeader))); w.Code != http.StatusOK {
		t.Errorf("a known device gets %d", w.Code)
	}
}

func TestAnAccountsNamesShareItsHeldLogins(t *testing.T) {
	a, held := newApp(t, slowdoor.Config{Confirm: slowdoor.ConfirmAlways}), 0
	for i := range 10 {
		attempt, _ := a.Begin(httptest.NewRecorder(), a.request(), []string{"mara", "mara@example.org"}[i%2], "right")
		if hold, _ := attempt.HoldIfNeeded(); hold != nil {
			held++
		}
	}
	if held != 5 {
		t.Errorf("%d logins are held, want 5", held)
	}
}

package server_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const (
	alwaysConfirm = formLogin + basicLogin + "confirm: always\n"
	waitingCookie = "slowdoor_waiting"
)

// hold sends a right password, and returns the waiting browser's Cookie header and the owner's mail.
func (s *mailSite) hold(user string, headers ...string) (cookie string, _ letter) {
	s.t.Helper()
	page := s.logIn(user, "right", append(headers, asBrowser)...)
	if s.wantShown(page, 403, "Check your e-mail", "example.org"); len(s.confirmations) != 1 {
		s.t.Fatalf("%d mails were sent", len(s.confirmations))
	}
	return "Cookie: " + page.Cookie(waitingCookie), <-s.confirmations
}

func (s *mailSite) enter(code string, headers ...string) webtest.Response {
	return s.proxy.Do("POST /.slowdoor/confirm", webtest.Form("code", code), append(headers, webtest.FormType, asBrowser)...)
}

func (s *mailSite) pressConfirm(l letter, headers ...string) webtest.Response {
	page := s.proxy.Do("GET "+l.path, "", asBrowser)
	return s.proxy.Do("POST "+l.path, formOf(page), append(headers, webtest.FormType, asBrowser)...)
}

func TestAHeldAnswerHasNothingOfTheApps(t *testing.T) {
	s := startMailSite(t, alwaysConfirm, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", "</private.css>; rel=preload")
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("X-Token", "private")
		w.Header().Set("Location", "/private")
		w.Header().Set("Trailer", "X-Last")
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "private"})
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, "private")
		w.Header().Set("X-Last", "private")
	}))
	for _, accept := range []string{asBrowser, "Accept: application/json"} {
		got := s.exchangeRaw(accept)
		if !strings.Contains(got, " 403 ") || strings.Contains(got, "private") || strings.Contains(got, deviceCookie) {
			t.Errorf("the client gets:\n%s", got)
		}
	}
}

func TestACodeMakesOnlyTheWaitingBrowserKnown(t *testing.T) {
	s := startMailSite(t, alwaysConfirm, &app{})
	waiting, mail := s.hold("mara", fromBot(1))
	if mail.to != "mara@example.org" || !strings.Contains(mail.text, "198.18.1.1") {
		t.Errorf("the mail is %+v", mail)
	}
	other, _ := s.hold("odo", fromBot(2))
	s.wantShown(s.enter(mail.code()), 410, "nothing to confirm")
	s.wantShown(s.enter(mail.code(), other), 403, "not the code")

	known := s.enter(mail.code()[:4]+" "+mail.code()[4:], waiting, fromBot(1))
	s.wantShown(known, 200, "This browser is known")
	s.wantShown(s.enter(mail.code(), waiting), 410, "nothing to confirm")
	s.wantShown(s.proxy.Do("GET "+mail.path, "", asBrowser), 410, "nothing to confirm")

	device := "Cookie: " + known.Cookie(deviceCookie)
	if own, others := s.logIn("mara", "right", device, fromBot(3)).Status, s.logIn("odo", "right", device, fromBot(3)).Status; own != 302 || others != 403 {
		t.Errorf("the browser gets %d for its own account, and %d for another", own, others)
	}
	if log := s.log.String(); strings.Contains(log, mail.code()) || strings.Contains(log, mail.path[30:]) || !strings.Contains(log, "msg=login_held") || !strings.Contains(log, "msg=login_confirmed") {
		t.Errorf("the log is\n%s", log)
	}
}

func TestALinkOnAnotherDeviceLetsTheWaitingOneIn(t *testing.T) {
	s := startMailSite(t, alwaysConfirm, &app{})
	waiting, mail := s.hold("mara", fromBot(1))

	// Neither a mail scanner nor another site's form confirms anything.
	s.wantShown(s.proxy.Do("GET "+mail.path, "", asBrowser, waiting), 200, `mara.*198\.18\.1\.1.*Yes, that was me`)
	s.proxy.Do("HEAD "+mail.path, "")
	s.pressConfirm(mail, "Sec-Fetch-Site: cross-site")
	s.wantShown(s.proxy.Do("GET /.slowdoor/confirm", "", asBrowser, waiting), 403, "not been confirmed yet")

	phone := s.pressConfirm(mail, fromBot(2))
	if s.wantShown(phone, 200, "Go back to the device"); phone.Header["Set-Cookie"] != nil {
		t.Errorf("the other device gets %v", phone.Header["Set-Cookie"])
	}
	if got := s.logIn("mara", "right", waiting, fromBot(1)); got.Status != 302 || got.Cookie(deviceCookie) == "" {
		t.Errorf("logging in again gets %d %v", got.Status, got.Header)
	}
	s.hold("mara", fromBot(2))
}

// After a double click, the browser shows the second answer and never gets the first one's cookie.
func TestADoubleClickOnConfirmStillLetsTheOwnerIn(t *testing.T) {
	s := startMailSite(t, alwaysConfirm, &app{})
	waiting, mail := s.hold("mara", fromBot(1))
	s.enter(mail.code(), waiting, fromBot(1))
	s.wantShown(s.enter(mail.code(), waiting, fromBot(1)), 410, "already been confirmed.*log in again")
	if got := s.logIn("mara", "right", waiting, fromBot(1)); got.Status != 302 || got.Cookie(deviceCookie) == "" {
		t.Errorf("logging in again gets %d %v", got.Status, got.Header)
	}
}

func TestACodeCannotBeGuessed(t *testing.T) {
	s := startMailSite(t, alwaysConfirm, &app{})
	waiting, mail := s.hold("mara", fromBot(1))
	for i := range 4 {
		s.wantShown(s.enter(fmt.Sprint(i), waiting), 403, "not the code")
	}
	s.wantShown(s.enter("4", waiting), 403, "Too many wrong codes")
	s.wantShown(s.enter(mail.code(), waiting), 403, "Too many wrong codes")
	s.wantShown(s.pressConfirm(mail, waiting), 200, "This browser is known")

	// New codes, and with them new mails, are bounded too.
	for i := range 5 {
		s.hold("odo", fromBot(10+i))
	}
	s.wantShown(s.logIn("odo@example.org", "right", asBrowser, fromBot(20)), 429, "waiting to be confirmed")
	s.advance(2 * time.Hour)
	s.hold("odo", fromBot(21))
}

func TestWithMailAWaveHoldsLoginsAndTheyStayHeldAfterIt(t *testing.T) {
	s := startMailSite(t, formLogin+"    session: session\nchallenge: off\n", &app{})
	device := s.logIn("mara", "right", fromBot(1)).Cookie(deviceCookie)
	s.startWave()
	s.hold("mara", fromBot(2))
	for name, got := range map[string]webtest.Response{
		"a known device":                s.logIn("mara", "right", fromBot(3), "Cookie: "+device),
		"an account with a second step": s.logIn("odo", "first-factor", fromBot(4)),
		"an account with no address":    s.logIn("ida", "right", fromBot(5)),
	} {
		if got.Status != 302 {
			t.Errorf("%s gets %d", name, got.Status)
		}
	}
	s.awaitLog("msg=confirmation_skipped guard=login user=ida")

	s.advance(3 * time.Hour)
	s.awaitLog("msg=signal_ended")
	s.advance(29 * 24 * time.Hour)
	if got := s.logIn("odo", "right", fromBot(6)).Status; got != 302 {
		t.Errorf("after the wave another account gets %d", got)
	}
	s.hold("Mara@example.org", fromBot(7))
}

func TestADeadMailServerLetsNobodyInAndSaysSo(t *testing.T) {
	s := startMailSite(t, alwaysConfirm, &app{})
	s.refusing.Store(true)
	for range 7 {
		got := s.logIn("mara", "right", asBrowser)
		if s.wantShown(got, 503, "no message can be sent", "we have sent"); got.Header["Set-Cookie"] != nil {
			t.Errorf("the client gets %v", got.Header["Set-Cookie"])
		}
	}
	s.awaitLog("msg=confirmation_failed guard=login user=mara")
	s.refusing.Store(false)
	s.hold("mara")
}

func TestAProgramIsSentToABrowserBeforeItsPasswordIsChecked(t *testing.T) {
	app := &app{}
	s := startMailSite(t, alwaysConfirm, app)
	fetch := func() webtest.Response {
		return s.proxy.Do("GET /repo", "", "Authorization: Basic bWFyYTpyaWdodA==", "User-Agent: git/2", fromBot(1))
	}
	if got := fetch(); got.Status != 429 || !strings.Contains(got.Body, "Sign in once in a browser") || app.checks.Load() != 0 {
		t.Errorf("git gets %d %s, after %d checks", got.Status, got.Body, app.checks.Load())
	}
	waiting, mail := s.hold("mara", fromBot(1))
	s.enter(mail.code(), waiting, fromBot(1))
	if got := fetch().Status; got != 200 {
		t.Errorf("from the confirmed address git gets %d", got)
	}
}

func TestConfirmingThroughTheAPI(t *testing.T) {
	s := startMailSite(t, "confirm: always\n", nil)
	type answer struct {
		Attempt, Waiting, Device string
		Held, Confirmed          bool
	}
	call := func(route, body string) answer {
		return webtest.Decode[answer](t, s.api.Do("POST /api/v0/"+route, body, asApp))
	}
	logIn := func(login, outcome string) answer { return call("attempts/"+call("attempts", login).Attempt, outcome) }
	const asking = `{"outcome":"success","confirm":true,"language":"de"}`

	if got := logIn(`{"user":"odo","ip":"192.0.2.1"}`, `{"outcome":"success"}`); got.Held || got.Device == "" {
		t.Errorf("a caller that does not ask gets %+v", got)
	}
	held := logIn(`{"user":"ida","email":"ida@example.net","ip":"192.0.2.2"}`, asking)
	mail := <-s.confirmations
	if !held.Held || held.Device != "" || mail.to != "ida@example.net" || !strings.Contains(mail.text, "Passwort") {
		t.Fatalf("got %+v and %+v", held, mail)
	}
	claim := `{"waiting":"` + held.Waiting + `"}`
	if call("claim", claim).Confirmed {
		t.Error("a login that nobody has confirmed was claimed")
	}
	_, token, _ := strings.Cut(mail.path, "token=")
	call("confirm", `{"token":"`+token+`"}`)
	if got := logIn(`{"user":"ida","email":"ida@example.net","device":"`+call("claim", claim).Device+`"}`, asking); got.Held || got.Device == "" {
		t.Errorf("the claimed device gets %+v", got)
	}

	s.refusing.Store(true)
	if got := s.api.Do("POST /api/v0/attempts/"+call("attempts", `{"user":"mara"}`).Attempt, asking, asApp); got.Status != 503 {
		t.Errorf("with no mail the caller gets %d %s", got.Status, got.Body)
	}
}

// exchangeRaw sends a right password, and returns every byte that comes back.
func (s *mailSite) exchangeRaw(header string) string {
	conn, err := net.Dial("tcp", s.ProxyAddress())
	if err != nil {
		s.t.Fatal(err)
	}
	defer conn.Close()
	form := webtest.Form("username", "mara", "password", "right")
	fmt.Fprintf(conn, "POST /login HTTP/1.1\r\nHost: app\r\nConnection: close\r\nTE: trailers\r\n%s\r\n%s\r\nContent-Length: %d\r\n\r\n%s", header, webtest.FormType, len(form), form)
	all, _ := io.ReadAll(conn)
	return string(all)
}

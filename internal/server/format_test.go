package server_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// testdata/notes-v1 is what a server once stored beside its counters, and every later
// version has to honour it. So never change it. In that server:
//
//   - mara had given her password in the session "alone", and after odo in "shared";
//   - Dovecot had asked about a login of ida's, and had not reported yet;
//   - a link had been mailed to mara on request;
//   - one of two sessions of the dashboard had been signed out.
func TestNotesOfVersion1StillHold(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/notes-v1")); err != nil {
		t.Fatal(err)
	}
	var cookies struct{ SignedIn, SignedOut string }
	if text, err := os.ReadFile(filepath.Join(dir, "cookies.json")); err != nil || json.Unmarshal(text, &cookies) != nil {
		t.Fatal("the cookies cannot be read: ", err)
	}
	s := startMailSite(t, strings.TrimPrefix(twoFactors, behindProxy)+"\nstate_dir: "+dir+"\n", promptingApp())

	for _, session := range []string{"alone", "shared"} {
		s.proxy.Do("POST /code", "code=1", webtest.FormType, "Cookie: sid="+session)
	}
	// A session that has had two names also spends the budget of the odd names.
	page, err := s.App.Current().Top().Guards["otp"].Entries(t.Context(), slowdoor.Query{All: true, Rule: "user"})
	failures := map[string]int{}
	for _, e := range page.Entries {
		failures[e.Identifier] = e.Failures
	}
	if err != nil || !maps.Equal(failures, map[string]int{"mara": 2, "(odd names)": 1}) {
		t.Errorf("two wrong codes count as %v, with %v", failures, err)
	}

	s.api.Do("POST /api/v0/dovecot?command=report", `{"login":"ida","remote":"192.0.2.7","pwhash":"0694","success":true}`, asApp)
	if !strings.Contains(s.log.String(), "msg=login_succeeded guard=login user=ida") {
		t.Errorf("Dovecot's report has settled no attempt:\n%s", s.log.String())
	}

	s.failAs("mara", "198.18.0.1", 5)
	s.ask(s.logIn("mara", "a", asBrowser, fromBot(0)), linkHeldBack)

	s.wantPage(s.api.Do("GET /slowdoor/", "", cookies.SignedIn), 200, "Overview")
	s.wantPage(s.api.Do("GET /slowdoor/", "", cookies.SignedOut), 200, "Admin token")
}

package httpguard_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
)

func asBrowser(language string) func(*http.Request) {
	return func(r *http.Request) {
		r.Header.Set("Accept", "text/html")
		r.Header.Set("Accept-Language", language)
	}
}

func TestOwnWordingAndLoginPage(t *testing.T) {
	files := fstest.MapFS{"nl.json": {Data: []byte(`{"link.login": "Terug"}`)}}
	reword, err := httpguard.Wording(files, "de")
	if err != nil {
		t.Fatal(err)
	}
	login := newLogin(t, nil)
	login.Page = "/sign-in"
	h := reword(login.Basic("site", checkPassword)(cacheable))
	for i := range 5 {
		try(h, strconv.Itoa(i))
	}
	for language, link := range map[string]string{"nl-BE": "Terug", "en": "Back to the login", "ja": "Zurück zur Anmeldung"} {
		if w := try(h, "right", asBrowser(language)); w.Code != 429 || !strings.Contains(w.Body.String(), `<a href="/sign-in">`+link+"<") {
			t.Errorf("%s: got %d %s", language, w.Code, w.Body)
		}
	}
	if _, err := httpguard.Wording(files, "fr"); err == nil || !strings.Contains(err.Error(), "en, de, nl") {
		t.Errorf("a default with no file gets %v", err)
	}
}

func TestAChallengeTellsThoseWithNoScriptToWaitOnlyIfThatHelps(t *testing.T) {
	for rule, helps := range map[string]bool{"user": true, "": false} {
		refusal := &slowdoor.RefusedError{Reason: slowdoor.ReasonChallenge, Rule: rule, RetryAfter: time.Minute, Challenge: &slowdoor.Challenge{Provider: "pow", Difficulty: 1}}
		h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { httpguard.Error(w, r, refusal) })
		if page := try(h, "", asBrowser("en")).Body.String(); strings.Contains(page, "try again in 1 minute.</p></noscript>") != helps {
			t.Errorf("with the rule %q, the page is %s", rule, page)
		}
	}
}

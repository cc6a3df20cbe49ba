package httpguard_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
)

func TestABrowserIsKnownUnderAllOfAnAccountsNames(t *testing.T) {
	guard, err := slowdoor.New(slowdoor.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Close()
	var reported error
	login := httpguard.Login{Guard: guard, OnError: func(_ *http.Request, err error) { reported = err }}
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/login", nil)
	r.Header.Set("User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0")
	attempt, _ := login.Begin(w, r, "mara", "right")
	attempt.SucceedAs(slowdoor.Identity{Account: "mara", Email: "mara@example.org"})

	byAddress := slowdoor.Login{User: "mara@example.org", Device: w.Result().Cookies()[0].Value}
	status, _ := guard.Check(t.Context(), byAddress)
	if account, _ := guard.Account(t.Context(), byAddress); status.Lane != slowdoor.LaneDevice || account.Devices[0].Name != "Firefox on Linux" {
		t.Errorf("the lane is %s, and the account %+v", status.Lane, account)
	}

	err = login.Forget(r, "Mara")
	if _, isMisspelt := errors.AsType[*slowdoor.SpellingError](reported); err != nil || !isMisspelt {
		t.Errorf("forgetting a look-alike returns %v, and reports %v", err, reported)
	}
}

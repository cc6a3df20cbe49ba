package httpguard_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
)

func TestAHeldBrowserIsKnownOnceItHasTheCode(t *testing.T) {
	guard, err := slowdoor.New(slowdoor.Config{Confirm: slowdoor.ConfirmAlways})
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Close()
	login := httpguard.Login{Guard: guard}
	request := func(peer string, cookies ...*http.Cookie) *http.Request {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
		r.RemoteAddr = peer
		for _, c := range cookies {
			r.AddCookie(c)
		}
		return r
	}
	logIn := func(r *http.Request) *slowdoor.Hold {
		w := httptest.NewRecorder()
		attempt, _ := login.Begin(w, r, "mara", "right")
		defer attempt.Fail()
		hold, err := attempt.HoldIfNeeded("mara@example.org")
		if err != nil || w.Header()["Set-Cookie"] != nil {
			t.Fatalf("got %v and %v", err, w.Header())
		}
		if hold == nil {
			attempt.Succeed()
		}
		return hold
	}

	hold, w := logIn(request("192.0.2.1:1")), httptest.NewRecorder()
	if err := login.Claim(w, request("192.0.2.1:1"), hold.Waiting, "1"); !errors.Is(err, slowdoor.ErrUnconfirmed) || w.Header()["Set-Cookie"] != nil {
		t.Fatalf("a wrong code gets %v and %v", err, w.Header())
	}
	if err := login.Claim(w, request("192.0.2.1:1"), hold.Waiting, hold.Code); err != nil {
		t.Fatal(err)
	}
	if logIn(request("198.51.100.1:1", w.Result().Cookies()...)) != nil || logIn(request("203.0.113.1:1")) == nil {
		t.Error("the browser that had the code is held, or another is not")
	}
}

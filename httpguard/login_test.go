package httpguard_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/internal/testkit/faulty"
)

func TestASuccessThatTheStoreMissedCanBeRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := faulty.New(t)
		guard, err := slowdoor.New(slowdoor.Config{Store: store.Store})
		if err != nil {
			t.Fatal(err)
		}
		var reported error
		login := httpguard.Login{Guard: guard, MinFailure: time.Second, OnError: func(_ *http.Request, err error) { reported = err }}
		w, start := httptest.NewRecorder(), time.Now()
		attempt, _ := login.Begin(w, httptest.NewRequest(http.MethodPost, "/", nil), "mara", "right")

		store.Fail(slowdoor.ErrUnavailable)
		if attempt.Succeed().Settled || !errors.Is(reported, slowdoor.ErrUnavailable) {
			t.Fatalf("in the outage, OnError got %v", reported)
		}
		store.Fail(nil)
		if attempt.Fail().Settled || time.Since(start) != 0 {
			t.Error("a deferred Fail has counted or paused")
		}
		if !attempt.Succeed().Settled || len(w.Header().Values("Set-Cookie")) != 1 {
			t.Errorf("the second Succeed leaves the header %v", w.Header())
		}
	})
}

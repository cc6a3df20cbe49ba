package httpguard_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
)

func TestAResetReplacesOneUsersToken(t *testing.T) {
	login := newLogin(t, nil)
	login.Realm = func(*http.Request) string { return "shop" }
	trust := func(user, device string, forget bool) string {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/reset", nil)
		r.AddCookie(&http.Cookie{Name: httpguard.DeviceCookie, Value: device})
		if forget && login.Forget(r, user) != nil || login.Trust(w, r, user) != nil {
			t.Fatal("the guard failed")
		}
		return w.Result().Cookies()[0].Value
	}
	before := trust("mara", trust("odo", "", false), false)
	after := trust("mara", before, true)

	for _, c := range []struct {
		user, device string
		want         slowdoor.Lane
	}{{"mara", before, slowdoor.LaneStranger}, {"mara", after, slowdoor.LaneDevice}, {"odo", after, slowdoor.LaneDevice}} {
		if got, err := login.Guard.Check(t.Context(), slowdoor.Login{Realm: "shop", User: c.user, Device: c.device}); got.Lane != c.want {
			t.Errorf("%s is in the %s lane, not %s: %v", c.user, got.Lane, c.want, err)
		}
	}
}

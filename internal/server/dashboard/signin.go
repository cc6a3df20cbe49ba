package dashboard

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/web"
)

const (
	sessionCookie = "slowdoor_session"
	browserCookie = "slowdoor_browser"
	browserLife   = 180 * 24 * time.Hour
)

// A tokenCheck checks the admin token, and slows down guessing at it. Its guard has its
// own memory store, so no setting and no store outage affects it. It counts failures by
// address and never by user, so strangers cannot lock the administrator out. A browser
// that has signed in before is counted on its own, since behind a proxy all clients may
// share one address.
type tokenCheck struct {
	store *slowdoor.Store
	guard *slowdoor.Guard
	token [sha256.Size]byte
}

func newTokenCheck(a *app.App) *tokenCheck {
	byAddress := slowdoor.Rule{Name: "ip", By: slowdoor.ByIP, MaxFailures: 10, Window: time.Hour, Lock: 5 * time.Minute, MaxLock: time.Hour}
	byBrowser := byAddress
	byBrowser.Name, byBrowser.By, byBrowser.Lanes, byBrowser.Demote = "device", slowdoor.ByDevice, []slowdoor.Lane{slowdoor.LaneDevice}, true

	store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: a.Now})
	guard, err := slowdoor.New(slowdoor.Config{
		Name: "slowdoor-dashboard", Store: store, Secrets: a.Secrets.Signing, MaxKeys: 100_000,
		Policy:  &slowdoor.Policy{Rules: []slowdoor.Rule{byAddress, byBrowser}, ShareUnknownIP: true},
		OnEvent: func(slowdoor.Event) {}, // the default would write past the server's own log
	})
	if err != nil {
		panic(err) // the policy is fixed, and the secrets have been checked
	}
	return &tokenCheck{store, guard, sha256.Sum256([]byte(a.Secrets.AdminToken))}
}

var errWrongToken = errors.New("wrong token")

// check returns the browser's next device token, or errWrongToken, or a refusal.
func (t *tokenCheck) check(ctx context.Context, login slowdoor.Login, token string) (device string, err error) {
	attempt, err := t.guard.Begin(ctx, login)
	if err != nil {
		return "", err
	}
	defer attempt.Fail(ctx)
	if sum := sha256.Sum256([]byte(strings.TrimSpace(token))); subtle.ConstantTimeCompare(sum[:], t.token[:]) != 1 {
		return "", errWrongToken
	}
	result, err := attempt.Succeed(ctx)
	return result.Device, err
}

func (v *visit) signIn() {
	login := slowdoor.Login{User: "admin", IP: v.client.IP, Device: v.cookie(browserCookie)}
	device, err := v.tokens.check(v.r.Context(), login, v.r.PostFormValue("token"))
	refusal, isRefused := errors.AsType[*slowdoor.RefusedError](err)
	switch {
	case isRefused:
		v.app.Log.Warn("dashboard_sign_in_refused", "ip", v.client.IP, "wait_seconds", web.Seconds(refusal.RetryAfter))
		web.SetRetryAfter(v.w, refusal.RetryAfter)
		v.write(http.StatusTooManyRequests, "sign-in", "Too many wrong tokens. Try again in "+web.InWords(refusal.RetryAfter)+".")
	case err != nil:
		v.app.Log.Warn("dashboard_sign_in_failed", "ip", v.client.IP)
		v.write(http.StatusForbidden, "sign-in", "That is not the admin token.")
	default:
		v.app.Log.Info("dashboard_signed_in", "ip", v.client.IP)
		v.setCookie(browserCookie, device, browserLife)
		v.setCookie(sessionCookie, v.sessions.start(), sessionLife)
		redirect(v.w, v.URL())
	}
}

// askToSignIn shows the sign-in form. A form's post or an automatic refresh gets it with a
// 403, so that neither is mistaken for a success.
func (v *visit) askToSignIn() {
	if v.r.Method == http.MethodPost || v.isRefresh() {
		v.write(http.StatusForbidden, "sign-in", "The session has ended, so nothing was changed.")
		return
	}
	v.write(http.StatusOK, "sign-in", "")
}

func (v *visit) signOut() {
	if err := v.sessions.end(v.r.Context(), v.cookie(sessionCookie)); err != nil {
		v.fail(http.StatusServiceUnavailable, v.explain(err))
		return
	}
	v.app.Log.Info("dashboard_signed_out", "ip", v.client.IP)
	v.setCookie(sessionCookie, "", -time.Second)
	redirect(v.w, "./")
}

func (v *visit) cookie(name string) string {
	c, err := v.r.Cookie(name)
	if err != nil {
		return ""
	}
	return c.Value
}

// setCookie sets no Path, so the browser uses the pages' directory, including any prefix
// that a front proxy adds.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.client.HTTPS, SameSite: http.SameSiteStrictMode,
	})
}

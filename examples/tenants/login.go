package main

import (
	"crypto/rand"
	"net/http"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/challenge"
	"github.com/slowdoor/slowdoor/httpguard"
)

// This file has all that concerns slowdoor.

type app struct {
	passwords, codes httpguard.Login
	shortCodes       *slowdoor.Limiter
	*database
	mail func(to, code string)
}

func newApp(mail func(to, code string)) (http.Handler, error) {
	passwords, err := slowdoor.New(slowdoor.Config{Challenger: challenge.ProofOfWork{}})
	if err != nil {
		return nil, err
	}
	codes, err := slowdoor.New(slowdoor.Config{Name: "code", Policy: slowdoor.CodePolicy()})
	if err != nil {
		return nil, err
	}
	a := &app{database: newDatabase(), mail: mail}
	a.passwords = httpguard.Login{Guard: passwords, Realm: tenantOf}
	a.codes = httpguard.Login{Guard: codes, Realm: tenantOf}
	a.shortCodes = slowdoor.MustLimiter("3/day")
	perAddress := httpguard.Limit(slowdoor.MustLimiter("10/hour"), httpguard.ByIP(nil))

	mux := http.NewServeMux()
	mux.Handle("POST /{tenant}/login", handler(a.logIn))
	mux.Handle("POST /{tenant}/login/code", handler(a.finishLogin))
	mux.Handle("POST /{tenant}/reset", perAddress(handler(a.startReset)))
	mux.Handle("POST /{tenant}/reset/code", handler(a.finishReset))
	return mux, nil
}

func tenantOf(r *http.Request) string { return r.PathValue("tenant") }

func (a *app) logIn(w http.ResponseWriter, r *http.Request, in input) error {
	attempt, ok := a.passwords.Begin(w, r, in.User, in.Password)
	if !ok {
		return nil // it has been answered with 429, and perhaps a challenge
	}
	defer attempt.Fail()
	account := a.find(tenantOf(r), in.User)
	if !a.passwordMatches(account, in.Password) {
		answer(w, http.StatusUnauthorized, "detail", "Wrong name or password.")
		return nil
	}
	attempt.Pending() // the device earns nothing until the code is right too
	a.sendCode(w, r, forLogin, account, shortCode())
	return nil
}

func (a *app) finishLogin(w http.ResponseWriter, r *http.Request, in input) error {
	t := a.ticket(forLogin, tenantOf(r), in.Ticket)
	if t == nil {
		answer(w, http.StatusNotFound, "detail", "Please log in again.")
		return nil
	}
	// Only someone who has the password gets this far, so guesses can count against the account.
	if !a.checkCode(w, r, t.account.name, t, in.Code) {
		return nil
	}
	if err := a.passwords.Trust(w, r, t.account.name); err != nil {
		return err
	}
	answer(w, http.StatusOK, "session", rand.Text())
	return nil
}

// startReset never refuses because of the account, or a stranger could block its reset. Yet
// each reset gives a stranger five guesses. So only a few a day have a short code, and all
// others one that is too long to guess.
func (a *app) startReset(w http.ResponseWriter, r *http.Request, in input) error {
	account, code := a.find(tenantOf(r), in.User), rand.Text()
	if d, err := a.shortCodes.Take(r.Context(), account.email, 1); err == nil && d.Allowed {
		code = shortCode()
	}
	a.sendCode(w, r, forReset, account, code)
	return nil
}

func (a *app) finishReset(w http.ResponseWriter, r *http.Request, in input) error {
	t := a.ticket(forReset, tenantOf(r), in.Ticket)
	if t == nil || in.Password == "" {
		answer(w, http.StatusNotFound, "detail", "Please start again, and choose a password.")
		return nil
	}
	// Guesses count against the ticket, which only the client who asked for it has.
	if !a.checkCode(w, r, t.id, t, in.Code) {
		return nil
	}
	// Whoever had the old password loses their trust, and this device gets past an attack.
	a.setPassword(t.account, in.Password)
	if err := a.passwords.Forget(r, t.account.name); err != nil {
		return err
	}
	if err := a.passwords.Trust(w, r, t.account.name); err != nil {
		return err
	}
	// They may also have locked the second factor. Release it only if, as here, the reset proves that factor.
	if _, err := a.codes.Guard.Release(r.Context(), slowdoor.Login{Realm: t.tenant, User: t.account.name}); err != nil {
		return err
	}
	answer(w, http.StatusOK, "detail", "Please log in with your new password.")
	return nil
}

// checkCode counts a wrong code under a name. If it returns false, it has answered.
func (a *app) checkCode(w http.ResponseWriter, r *http.Request, name string, t *ticket, code string) bool {
	attempt, ok := a.codes.Begin(w, r, name, code)
	if !ok {
		return false
	}
	if a.redeem(t, code) {
		attempt.Succeed()
		return true
	}
	if attempt.Fail().Locked {
		a.void(t)
	}
	answer(w, http.StatusUnauthorized, "detail", "Wrong code.")
	return false
}

// sendCode answers alike whether or not the account exists.
func (a *app) sendCode(w http.ResponseWriter, r *http.Request, purpose purpose, account *account, code string) {
	if account != nobody {
		a.mail(account.email, code) // a real app queues it, so that the time tells nothing
	}
	answer(w, http.StatusOK, "ticket", a.newTicket(purpose, tenantOf(r), account, code))
}

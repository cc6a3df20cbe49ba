package proxy

import (
	"context"
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor/breach"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Breach says which passwords to look up, and what to do about a leaked one.
type Breach struct {
	List   breach.List // nil if none are looked up
	Refuse bool

	// Besides those with which users log in.
	NewPasswords []NewPassword
}

// A NewPassword is a place where users choose one.
type NewPassword struct {
	Match  []route.Pattern
	Source credential.Source
}

// maxLookups bounds those that no request is waiting for.
const maxLookups = 64

// refusesPassword looks a password up, and logs what it finds with the given
// attributes. It waits only if the answer can refuse the request, which one
// that cannot be had does not.
func (p *Proxy) refusesPassword(ctx context.Context, password string, dryRun bool, about ...any) bool {
	b, hash := &p.cfg.Breach, breach.HashOf(password)
	refuses := b.Refuse && !dryRun
	lookUp := func() bool {
		count, err := b.List.Count(context.WithoutCancel(ctx), hash)
		if err != nil {
			p.cfg.Log.Warn("breach_check_failed", append(about, "error", err)...)
		} else if count > 0 {
			p.cfg.Log.Warn("password_breached", append(about, "refused", refuses)...) // the count would help to name it
		}
		return count > 0
	}
	switch {
	case b.List == nil || password == "":
	case refuses:
		return lookUp()
	case p.lookups.Add(1) > maxLookups:
		p.lookups.Add(-1)
		p.cfg.Log.Warn("breach_check_failed", append(about, "error", "too many checks are under way")...)
	default:
		go func() {
			defer p.lookups.Add(-1)
			lookUp()
		}()
	}
	return false
}

func (b *Breach) match(method string, path route.Path) *NewPassword {
	i := slices.IndexFunc(b.NewPasswords, func(n NewPassword) bool { return route.Any(n.Match, method, path) })
	if b.List == nil || i < 0 {
		return nil
	}
	return &b.NewPasswords[i]
}

// refusesNewPassword leaves a request that it cannot read to the app: whoever
// takes such trouble to choose a leaked password harms only themselves.
func (p *Proxy) refusesNewPassword(r *http.Request, request *credential.Request, n *NewPassword) bool {
	return p.refusesPassword(r.Context(), request.Value(n.Source), p.cfg.DryRun, "route", n.Match[0].String(), "ip", p.cfg.ClientIP.Resolve(r).IP)
}

func refuseBreached(w http.ResponseWriter, r *http.Request, advice string) {
	text := "This password is in a public list of leaked passwords. " + advice
	if web.IsBrowser(r) {
		web.MessagePage(w, http.StatusForbidden, "This password has leaked", text)
		return
	}
	web.WriteDetail(w, http.StatusForbidden, text)
}

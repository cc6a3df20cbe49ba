package gate

import (
	"context"
	"slices"

	"github.com/slowdoor/slowdoor/breach"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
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
// attributes. It waits for the result only if a leak would refuse the request. A
// look-up that fails refuses nothing.
func (g *Gate) refusesPassword(ctx context.Context, password string, dryRun bool, about ...any) bool {
	b, hash := &g.site.Breach, breach.HashOf(password)
	refuses := b.Refuse && !dryRun
	lookUp := func() bool {
		count, err := b.List.Count(context.WithoutCancel(ctx), hash)
		if err != nil {
			g.opts.Log.Warn("breach_check_failed", append(about, "error", err)...)
		} else if count > 0 {
			g.opts.Log.Warn("password_breached", append(about, "refused", refuses)...) // the count would help to name it
		}
		return count > 0
	}
	switch {
	case b.List == nil || password == "":
	case refuses:
		return lookUp()
	case g.opts.Work.lookups.Add(1) > maxLookups:
		g.opts.Work.lookups.Add(-1)
		g.opts.Log.Warn("breach_check_failed", append(about, "error", "too many checks are under way")...)
	default:
		go func() {
			defer g.opts.Work.lookups.Add(-1)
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
func (x *Exchange) refusesNewPassword(request *credential.Request, n *NewPassword) bool {
	return x.gate.refusesPassword(x.Request.Context(), request.Value(n.Source), x.gate.site.DryRun, "route", n.Match[0].String(), "ip", x.Client.IP)
}

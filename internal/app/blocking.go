package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/logs"
)

// A block on an account is a block on each of its names. A decision then needs nothing but
// the name that was typed, and the blocks hold through an outage.

// IsBlocked reports whether an administrator has shut a login out. The setting deny is not that.
func (g *Guard) IsBlocked(login slowdoor.Login) bool { return g.app.blocks.wait(g.subject(login)) > 0 }

// Blocks returns the blocks that refuse a login, oldest first. For a login with
// no user and no address, it returns those in its realm, or with no realm all.
func (g *Guard) Blocks(ctx context.Context, login slowdoor.Login) ([]Block, error) {
	blocks, err := g.app.blocks.list(ctx)
	if login.User != "" || login.IP.IsValid() {
		blocks = slices.DeleteFunc(blocks, func(b Block) bool { return !b.covers(g.subject(login)) })
	} else if login.Realm != "" {
		blocks = slices.DeleteFunc(blocks, func(b Block) bool { return b.User == "" || !ident.SameRealm(b.Realm, login.Realm) })
	}
	return blocks, err
}

// Block shuts addresses out of every guard, or an account out of those for its users, for
// a time, in place of any earlier block on it. It returns the target, and after it those
// for the account's other names.
func (a *App) Block(ctx context.Context, target Target, length time.Duration) ([]Target, error) {
	if err := a.checkNotInTenant(ctx, target); err != nil {
		return nil, err
	}
	targets, err := a.withOtherNames(ctx, target)
	if err != nil {
		return nil, err
	}
	return targets, a.addBlocks(ctx, targets, length)
}

// checkNotInTenant rejects a tenant's user who is written as lists show one, such as
// "acme/tina". A block on that whole name would shut out nobody.
func (a *App) checkNotInTenant(ctx context.Context, target Target) error {
	site := a.Current().byUsers[target.Users]
	if site == nil || target.Realm != "" || !strings.Contains(target.User, "/") {
		return nil
	}
	s, err := site.MainGuard().Standing(ctx, slowdoor.Login{User: target.User}, false)
	if err != nil || s.Realm == "" {
		return err
	}
	return &Mistake{Text: fmt.Sprintf("That is how lists show the user %q of a tenant. To block that user, give the name alone, with the realm %q.", s.Names[0], s.Realm)}
}

func (a *App) addBlocks(ctx context.Context, targets []Target, length time.Duration) error {
	if err := a.blocks.add(ctx, length, targets...); err != nil {
		return err
	}
	for _, target := range targets {
		target = a.targetForLog(ctx, target)
		a.Log.InfoContext(ctx, "blocked", append(target.logAttrs(), "wait_seconds", int64(length/time.Second))...)
		a.noteBlock(ctx, history.Blocked, target, length)
	}
	return nil
}

// withOtherNames returns a target, and one for each other name of the account that it shuts out.
func (a *App) withOtherNames(ctx context.Context, target Target) ([]Target, error) {
	site := a.Current().byUsers[target.Users]
	if target.User == "" || site == nil {
		return []Target{target}, nil
	}
	g := site.MainGuard()
	whom, err := g.Whom(ctx, slowdoor.Login{Realm: target.Realm, User: target.User})
	// A block covers every spelling, so one on "Mara " is meant for mara, and shuts her out.
	if err == nil && !whom.Known && len(whom.Alike) == 1 {
		whom, err = g.Whom(ctx, slowdoor.Login{Realm: target.Realm, User: whom.Alike[0]})
	}
	targets := []Target{target}
	for _, name := range whom.Names {
		if !slices.ContainsFunc(targets, func(t Target) bool { return g.Names.SameBudget(t.User, name) }) {
			targets = append(targets, Target{Users: target.Users, Realm: target.Realm, User: name})
		}
	}
	return targets, err
}

// extendBlocks follows a change of an account's names. If one is blocked, all are, for as long.
func (a *App) extendBlocks(e slowdoor.Event) {
	if e.Kind != slowdoor.EventAccountLearned || len(a.blocks.index.Load().users) == 0 {
		return
	}
	g := a.Current().GuardOf(&e)
	if g == nil {
		return
	}
	ctx := context.Background()
	account, err := g.Account(ctx, slowdoor.Login{Realm: e.Realm, User: e.TypedUser()})
	var (
		open    []Target
		longest time.Duration
	)
	for _, name := range withNew(account.Names, []string{account.Name}) {
		wait := a.blocks.wait(g.subject(slowdoor.Login{Realm: e.Realm, User: name}))
		if longest = max(longest, wait); wait == 0 && slices.Contains(account.Names, name) {
			open = append(open, Target{Users: e.Users, Realm: e.Realm, User: name})
		}
	}
	if longest > 0 && len(open) > 0 {
		err = a.addBlocks(ctx, open, longest)
	}
	logs.GuardError(a.Log, err)
}

// TargetToLift is [State.ParseTarget], but also takes the users of a site that has been removed.
func (s *State) TargetToLift(site, realm, user, ip string) (Target, error) {
	if _, err := s.Site(site); err == nil || user == "" {
		return s.ParseTarget(site, realm, user, ip)
	}
	target, err := s.ParseTarget("", realm, user, ip)
	target.Users = site
	return target, err
}

// Unblock ends the block on exactly some addresses, or those on an account's names. It
// returns the targets that were blocked.
func (a *App) Unblock(ctx context.Context, target Target) ([]Target, error) {
	targets, err := a.withOtherNames(ctx, target)
	if err != nil {
		return nil, err
	}
	site := a.Current().byUsers[target.Users]
	if target.User == "" || site == nil {
		return a.lift(ctx, func(t Target) bool { return t == target })
	}
	var logins []slowdoor.Login
	for _, t := range targets {
		logins = append(logins, slowdoor.Login{Realm: t.Realm, User: t.User})
	}
	return a.lift(ctx, func(t Target) bool { return t.coversAny(site.MainGuard(), logins) })
}

func (a *App) lift(ctx context.Context, match func(Target) bool) ([]Target, error) {
	lifted, err := a.blocks.lift(ctx, match)
	for _, target := range lifted {
		target = a.targetForLog(ctx, target)
		a.Log.InfoContext(ctx, "unblocked", target.logAttrs()...)
		a.noteBlock(ctx, history.Unblocked, target, 0)
	}
	return lifted, err
}

func (a *App) targetForLog(ctx context.Context, t Target) Target {
	site := cmp.Or(a.Current().byUsers[t.Users], a.Current().Top())
	t.User = site.MainGuard().nameForLog(ctx, t.Realm, t.User)
	return t
}

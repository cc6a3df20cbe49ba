package drill

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/slowdoor/slowdoor/internal/gate"
)

// MaxWrong is the most wrong passwords that one door gets. The default preset needs
// 15, since the right password has made the address known: ten end that, and five lock.
const MaxWrong = 50

// lockAll locks the account in each guard, and returns the targets that are worth
// trying. A guard's other doors get no wrong passwords: they have to be locked too.
func (a *accountDrill) lockAll(ctx context.Context, all []*target) (targets []*target, err error) {
	all = slices.DeleteFunc(all, func(t *target) bool { return t.findings != nil })
	failed := map[*door]string{}
	for _, t := range all {
		if t.closed || t.preset != "" || a.locks[t.Guard] != nil || failed[t.door] != "" {
			continue
		}
		if failed[t.door], err = a.lock(ctx, t, a.User); err != nil {
			return nil, err
		}
		if failed[t.door] == "" {
			a.locks[t.Guard], a.locks[""] = t, cmp.Or(a.locks[""], t)
		}
	}
	for _, t := range all {
		switch {
		case t.closed, a.lockFor(t) != nil:
			targets = append(targets, t)
		case t.preset == "":
			t.note(NotLocked, "could not lock the account: "+failed[t.door])
		}
	}
	return targets, nil
}

func (a *accountDrill) lockFor(t *target) *target {
	if t.preset != "" {
		return a.locks[""]
	}
	return a.locks[t.Guard]
}

// lock sends wrong passwords until the right one is refused. If it never is, it says why.
func (a *accountDrill) lock(ctx context.Context, t *target, user string) (problem string, err error) {
	believeRefusals := true
	for i := range MaxWrong {
		r, err := a.send(ctx, t, plain, user, rand.Text())
		if err != nil {
			return "", err
		}
		a.cookies.learn(&r, false)
		if isLast := i == MaxWrong-1; !isLast && (r.origin != refused || !believeRefusals) {
			continue
		}
		switch r, err = a.send(ctx, t, plain, user, a.Password); {
		case err != nil || r.origin == refused:
			return "", err
		case !t.passes(&r):
			return fmt.Sprintf("the right password now gets status %d, which is no refusal that these settings describe; "+
				"give the drill the server's own settings, and turn off any lockout in the app", r.Status), nil
		}
		// The operator's own refusal is a perfect copy of the app's answer to a wrong password.
		believeRefusals = false
	}
	return fmt.Sprintf("the right password still gets in after %d wrong ones; there is no guard on this door, or it is in a dry run", MaxWrong), nil
}

// lockOwnName follows a spelling that has got in, and reports whether to try it again. Where
// the site identifies accounts, the right password has made this address known under the
// account's own spelling too, such as Mara for mara, and that trust has to be spent as well.
// An account has one such name, so any further spelling that gets in is a hole.
func (a *accountDrill) lockOwnName(ctx context.Context, t *target, name string) (isLocked bool, err error) {
	identifies := slices.ContainsFunc(a.Site.Logins, func(l gate.Login) bool { return l.Guard == t.Guard && l.Identify != nil })
	if !identifies || a.hasLockedOwnName || t.Names.SameAccount(name, a.User) || !t.Names.SameBudget(name, a.User) {
		return false, nil
	}
	a.hasLockedOwnName = true
	problem, err := a.lock(ctx, t, name)
	return problem == "" && err == nil, err
}

// renewLock checks that the account is still locked, and locks it again if not.
func (a *accountDrill) renewLock(ctx context.Context, t *target) (hadEnded bool, err error) {
	at := a.lockFor(t)
	r, err := a.send(ctx, at, plain, a.User, a.Password)
	if err != nil || r.origin == refused {
		return false, err
	}
	problem, err := a.lock(ctx, at, a.User)
	if problem != "" {
		err = fmt.Errorf("the lock has ended, and the drill could not lock the account again: %s", problem)
	}
	return true, err
}

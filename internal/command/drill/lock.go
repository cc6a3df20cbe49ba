package drill

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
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
		if failed[t.door], err = a.lock(ctx, t); err != nil {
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
func (a *accountDrill) lock(ctx context.Context, t *target) (problem string, err error) {
	believeRefusals := true
	for i := range MaxWrong {
		r, err := a.send(ctx, t, plain, a.User, rand.Text())
		if err != nil {
			return "", err
		}
		a.cookies.learn(&r, false)
		if isLast := i == MaxWrong-1; !isLast && (r.origin != refused || !believeRefusals) {
			continue
		}
		switch r, err = a.send(ctx, t, plain, a.User, a.Password); {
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

// renewLock checks that the account is still locked, and locks it again if not.
func (a *accountDrill) renewLock(ctx context.Context, t *target) (hadEnded bool, err error) {
	at := a.lockFor(t)
	r, err := a.send(ctx, at, plain, a.User, a.Password)
	if err != nil || r.origin == refused {
		return false, err
	}
	problem, err := a.lock(ctx, at)
	if problem != "" {
		err = fmt.Errorf("the lock has ended, and the drill could not lock the account again: %s", problem)
	}
	return true, err
}

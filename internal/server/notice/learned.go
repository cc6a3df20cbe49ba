package notice

import (
	"cmp"
	"context"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// This file finds the addresses that a guard has learned from its logins.

// learnedOwners returns the owner of exactly a login's name, or nil, and the owners of
// the other spellings that share its locks.
func learnedOwners(ctx context.Context, guard *app.Guard, login slowdoor.Login) (own *config.Owner, alike []config.Owner, err error) {
	if len(login.User) > ident.MaxName {
		return nil, nil, nil // no account has such a name
	}
	typed, err := guard.Account(ctx, login)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range typed.Alike {
		if !guard.Names.SameBudget(name, login.User) {
			continue
		}
		account, err := guard.Account(ctx, slowdoor.Login{Realm: login.Realm, User: name})
		if err != nil {
			return nil, nil, err
		}
		if owner := ownerOf(&account); owner != nil {
			alike = append(alike, *owner)
		}
	}
	return ownerOf(&typed), alike, nil
}

// ownerOf returns where mail goes about the name by which an account was found, or nil.
// Whoever takes another's e-mail address as a name must get no link for it, so mail
// about a name that is an address goes nowhere else.
func ownerOf(account *slowdoor.Account) *config.Owner {
	if account.Email == "" {
		return nil
	}
	name := account.Names[0]
	if gate.IsAddress(name) && !gate.SameAddress(name, account.Email) {
		return nil
	}
	return &config.Owner{User: name, Email: account.Email}
}

// addLearnedOwners adds those whom an event concerns, unless they are among the owners already.
func addLearnedOwners(ctx context.Context, e *notice, owners []config.Owner) ([]config.Owner, error) {
	typed := e.TypedUser()
	if slices.ContainsFunc(owners, func(o config.Owner) bool { return isSure(e.Mail, e.guard, &o, typed) || o.Email == e.Email }) {
		return owners, nil
	}
	own, learned, err := learnedOwners(ctx, e.guard, slowdoor.Login{Realm: e.Realm, User: typed})
	if e.topic != lock {
		learned = nil // a login concerns only the account itself
	}
	if own != nil {
		learned = append([]config.Owner{*own}, learned...)
	}
	for _, owner := range learned {
		isThere := func(o config.Owner) bool {
			return o.HasAddress(owner.Email) || e.guard.Names.SameAccount(o.User, owner.User)
		}
		if !slices.ContainsFunc(owners, isThere) {
			owners = append(owners, owner)
		}
	}
	return owners, err
}

// learnedForHold joins what the app has said of a login to what the guard has learned before.
func learnedForHold(ctx context.Context, guard *app.Guard, request gate.HoldRequest) (heldAccount, error) {
	login, who := request.Attempt.Login(), request.Who
	stored, err := guard.Account(ctx, login)
	if err != nil {
		return heldAccount{}, err
	}
	held := heldAccount{name: guard.Names.Account(cmp.Or(who.Account, stored.Name)), address: who.Email}
	isSame := held.name == stored.Name // otherwise the name has passed to another account
	if who.ID != "" && stored.ID != "" {
		isSame = who.ID == stored.ID
	}
	if isSame {
		held.address, held.names = cmp.Or(who.Email, stored.Email), stored.Names
	}
	for _, name := range []string{who.Account, who.Email} {
		if name == "" || slices.Contains(held.names, guard.Names.Account(name)) {
			continue
		}
		held.names = append(held.names, name)
	}
	if held.names, err = withoutOthers(ctx, guard, login.Realm, &held); err != nil {
		return heldAccount{}, err
	}

	isOthersAddress := !isSame && gate.SameAddress(stored.Email, login.User)
	switch {
	case held.address == "" || !gate.IsAddress(login.User) || gate.SameAddress(held.address, login.User):
	case request.FromAPI && who.Email != "" && !isOthersAddress:
	case gate.SameAddress(held.name, login.User):
		held.address = held.name // mail about a name that is an address goes nowhere else
	default:
		// Nor can it go to what was typed: an app may take mara@exámple.org for mara@example.org.
		held.isUnreachable = true
	}
	return held, nil
}

// withoutOthers returns a held account's names, less the addresses that are another account's
// or are folded into one. A user may have put such an address in their profile, and a mark on
// it would make its owner confirm every new device for 30 days.
func withoutOthers(ctx context.Context, guard *app.Guard, realm string, held *heldAccount) (names []string, err error) {
	for _, name := range held.names {
		if gate.IsAddress(name) {
			holder, err := guard.Account(ctx, slowdoor.Login{Realm: realm, User: guard.Names.Counted(name)})
			if err != nil {
				return nil, err
			}
			if gate.SameAddress(holder.Email, holder.Names[0]) && holder.Name != held.name {
				continue
			}
		}
		names = append(names, name)
	}
	return names, nil
}

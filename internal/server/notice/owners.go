package notice

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// findOwners returns whom to tell about an event. Its name is as a client typed it,
// while users_file and users_url know each account's own spelling.
func (n *Notifier) findOwners(ctx context.Context, e *notice) ([]config.Owner, error) {
	if e.Mail.OwnersURL != "" {
		return n.askForOwner(ctx, e.Mail, data{Site: e.guard.Site.Name, Guard: e.Guard, Realm: e.Realm, User: e.TypedUser()})
	}
	if e.Realm != "" {
		return nil, nil
	}
	// Names that look alike share their locks, so all their owners hear of a lock. A login
	// concerns only the account itself, whose name is compared without ASCII case even if
	// ignore_case is off: many apps ignore case without saying so, and a missed warning costs
	// more than a needless one.
	name, concerns := e.TypedUser(), e.guard.Names.SameBudget
	if e.topic == newDevice {
		concerns = ident.Names{IgnoreCase: true}.SameAccount
	}
	var owners []config.Owner
	alike := e.Mail.Owners.Alike(name)
	for _, o := range alike {
		// Whoever takes another's e-mail address as a name must get no link for it.
		isBorrowed := !o.HasAddress(o.User) && slices.ContainsFunc(alike, func(other config.Owner) bool { return other.HasAddress(o.User) })
		if concerns(o.User, name) && !isBorrowed {
			owners = append(owners, o)
		} else if concerns(o.Email, name) {
			owners = append(owners, config.Owner{User: o.Email, Email: o.Email}) // the name that was tried
		}
	}
	return owners, nil
}

// findOwner returns the one account that a client means by a name, or nil if there is none.
// If that cannot be told, the error is gate.ErrAmbiguous.
//
// The result's User is the name to log in with: the account's e-mail address if that is
// what was typed, and otherwise its own spelling of its name.
func (n *Notifier) findOwner(ctx context.Context, m *config.Mail, guard *app.Guard, realm, typed string) (*config.Owner, error) {
	owners, err := n.possibleOwners(ctx, m, guard, realm, typed)
	if err != nil {
		return nil, err
	}
	return chooseOwner(m, guard, owners, typed)
}

// possibleOwners returns the accounts whose name or address looks like a typed name.
func (n *Notifier) possibleOwners(ctx context.Context, m *config.Mail, guard *app.Guard, realm, typed string) (owners []config.Owner, err error) {
	switch {
	case m.OwnersURL != "":
		if owners, err = n.askForOwner(ctx, m, data{Site: guard.Site.Name, Guard: guard.Settings.Name, Realm: realm, User: typed}); err != nil {
			return nil, fmt.Errorf("looking a user up: %w", err)
		}
	case realm == "":
		owners = m.Owners.Alike(typed)
	}
	return owners, nil
}

func chooseOwner(m *config.Mail, guard *app.Guard, owners []config.Owner, typed string) (*config.Owner, error) {
	owners = slices.Clone(owners)
	// The address comes first, or anyone could get a user's mail by taking their address as a name.
	if i := slices.IndexFunc(owners, func(o config.Owner) bool { return o.HasAddress(typed) }); i >= 0 {
		return &config.Owner{User: owners[i].Email, Email: owners[i].Email}, nil
	}
	if i := slices.IndexFunc(owners, func(o config.Owner) bool { return guard.Names.SameAccount(o.User, typed) }); i >= 0 {
		return &owners[i], nil
	}
	if m.OwnersURL == "" { // the app's own answer needs no second opinion
		for i, o := range owners {
			if !(ident.Names{}).SameBudget(o.User, typed) {
				owners[i].User = o.Email // it is the address that looks alike
			}
		}
	}
	switch owners = slices.Compact(owners); len(owners) {
	case 0:
		return nil, nil
	case 1:
		return &owners[0], nil
	}
	return nil, gate.ErrAmbiguous
}

// isSure reports whether users_file or users_url knows one of some names, and not merely
// one that looks like it.
func isSure(m *config.Mail, guard *app.Guard, owner *config.Owner, names ...string) bool {
	return m.OwnersURL != "" || slices.ContainsFunc(names, func(name string) bool {
		return guard.Names.SameAccount(owner.User, name) || owner.HasAddress(name)
	})
}

func (n *Notifier) askForOwner(ctx context.Context, m *config.Mail, about data) ([]config.Owner, error) {
	question, _ := json.Marshal(about) // it has only strings
	resp, err := n.ownerLookups.Do(ctx, http.MethodPost, m.OwnersURL, http.Header{"Content-Type": {"application/json"}}, question)
	var owner config.Owner
	switch {
	case err != nil:
		return nil, err
	case resp.Status == http.StatusNotFound:
		return nil, nil
	case resp.Status != http.StatusOK || json.Unmarshal(resp.Body, &owner) != nil || owner.User == "" || owner.Email == "":
		return nil, fmt.Errorf("it answered %d, with no user and email", resp.Status)
	}
	return []config.Owner{owner}, nil
}

package notice

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// findOwners returns whom to tell about an event. Its name is as a client typed it,
// while users_file and users_url know each account's own spelling.
func (n *Notifier) findOwners(ctx context.Context, e *notice) ([]config.Owner, error) {
	if e.Mail.OwnersURL != "" {
		return n.askForOwner(ctx, e)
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
	return slices.DeleteFunc(e.Mail.Owners.Alike(name), func(o config.Owner) bool { return !concerns(o.User, name) }), nil
}

func (n *Notifier) askForOwner(ctx context.Context, e *notice) ([]config.Owner, error) {
	question, _ := json.Marshal(data{Guard: e.Guard, Realm: e.Realm, User: e.TypedUser()}) // it has only strings
	resp, err := n.ownerLookups.Do(ctx, http.MethodPost, e.Mail.OwnersURL, http.Header{"Content-Type": {"application/json"}}, question)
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

package app

import (
	"fmt"

	"go4.org/netipx"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

// A Target is whom a block refuses: a user, or else a range of addresses.
type Target struct {
	Realm string         `json:"realm,omitempty"`
	User  string         `json:"user,omitempty"`
	Range netipx.IPRange `json:"range,omitzero"`
}

// ParseTarget takes either a user with any realm, or else in ip an address, a
// network or FIRST-LAST. Its error is a *[Mistake].
func ParseTarget(realm, user, ip string) (Target, error) {
	switch {
	case (user == "") == (ip == "") || ip != "" && realm != "":
		return Target{}, &Mistake{Text: "Send either ip, or user with any realm."}
	case max(len(user), len(realm)) > ident.MaxName:
		return Target{}, &Mistake{Text: fmt.Sprintf("A blocked user or realm has at most %d bytes.", ident.MaxName)}
	case user != "":
		return Target{Realm: realm, User: user}, nil
	}
	span, ok := netlist.ParseRange(ip)
	if !ok {
		return Target{}, &Mistake{Text: "The field ip is not an address, a network or a range written FIRST-LAST."}
	}
	return Target{Range: span}, nil
}

// IP spells the target's addresses in the shortest way. It is empty for a user.
func (t Target) IP() string {
	network, isNetwork := t.Range.Prefix()
	switch {
	case t.User != "":
		return ""
	case network.IsSingleIP():
		return network.Addr().String()
	case isNetwork:
		return network.String()
	}
	return t.Range.String()
}

// logAttrs returns the target as a log line's keys and values.
func (t Target) logAttrs() []any {
	switch {
	case t.User == "":
		return []any{"ip", t.IP()}
	case t.Realm == "":
		return []any{"user", t.User}
	}
	return []any{"realm", t.Realm, "user", t.User}
}

// covers reports whether a block on the target refuses a login, at a guard that
// compares names in a given way.
func (t Target) covers(login slowdoor.Login, names ident.Names) bool {
	if t.User == "" {
		return t.Range.Contains(ident.PlainIP(login.IP))
	}
	return login.User != "" && t.Realm == login.Realm && names.SameBudget(t.User, login.User)
}

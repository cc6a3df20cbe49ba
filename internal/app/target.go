package app

import (
	"fmt"
	"slices"

	"go4.org/netipx"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

// A Target is whom a block refuses: a user, or else a range of addresses.
type Target struct {
	Users string         `json:"users,omitempty"` // the set that the user is in
	Realm string         `json:"realm,omitempty"`
	User  string         `json:"user,omitempty"`
	Range netipx.IPRange `json:"range,omitzero"`
}

// ParseTarget takes either one of a site's users with any realm, or else in ip an address, a
// network or FIRST-LAST. Its error is a *[Mistake].
func (s *State) ParseTarget(site, realm, user, ip string) (Target, error) {
	switch {
	case (user == "") == (ip == "") || ip != "" && realm != "":
		return Target{}, &Mistake{Text: "Send either ip, or user with any realm."}
	case max(len(user), len(realm)) > ident.MaxName:
		return Target{}, &Mistake{Text: fmt.Sprintf("A blocked user or realm has at most %d bytes.", ident.MaxName)}
	case user != "":
		found, err := s.Site(site)
		if err != nil {
			return Target{}, err
		}
		return Target{Users: found.Users, Realm: realm, User: user}, nil
	case site != "":
		return Target{}, &Mistake{Text: "A block on an address holds at every site, so it takes none."}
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
func (t Target) logAttrs() (attrs []any) {
	for _, field := range [][2]string{{"users", t.Users}, {"realm", t.Realm}, {"user", t.User}, {"ip", t.IP()}} {
		if field[1] != "" {
			attrs = append(attrs, field[0], field[1])
		}
	}
	return attrs
}

// A subject is a login at a guard, which is for some users and compares their names in some way.
type subject struct {
	slowdoor.Login
	users string
	names ident.Names
}

func (g *Guard) subject(login slowdoor.Login) subject {
	return subject{login, g.Settings.Users, g.Names}
}

// covers reports whether a block on the target refuses a login.
func (t Target) covers(s subject) bool {
	if t.User == "" {
		return t.Range.Contains(ident.PlainIP(s.IP))
	}
	return s.User != "" && t.Users == s.users && ident.SameRealm(t.Realm, s.Realm) && s.names.SameBudget(t.User, s.User)
}

func (t Target) coversAny(g *Guard, logins []slowdoor.Login) bool {
	return slices.ContainsFunc(logins, func(login slowdoor.Login) bool { return t.covers(g.subject(login)) })
}

package blocks

import (
	"net/netip"

	"go4.org/netipx"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

// MaxName bounds the bytes of a blocked user's name, and of the realm.
const MaxName = 256

// A Target is whom a block refuses: a user, or else a range of addresses.
type Target struct {
	Realm string         `json:"realm,omitempty"`
	User  string         `json:"user,omitempty"`
	Range netipx.IPRange `json:"range,omitzero"`
}

// Addresses returns the target for an address, a network or FIRST-LAST.
func Addresses(text string) (Target, bool) {
	span, ok := netlist.ParseRange(text)
	return Target{Range: span}, ok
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

// LogAttrs returns the target as a log line's keys and values.
func (t Target) LogAttrs() []any {
	switch {
	case t.User == "":
		return []any{"ip", t.IP()}
	case t.Realm == "":
		return []any{"user", t.User}
	}
	return []any{"realm", t.Realm, "user", t.User}
}

// folded is the same for all spellings of a name.
func (t Target) folded() Target {
	t.User = ident.Fold(t.User)
	return t
}

// A Login is a client that blocks may be about.
type Login struct {
	Realm, User string
	IP          netip.Addr // plain, as [ident.PlainIP] makes it

	Exact, IgnoreCase bool // how its guard compares names
}

// LoginAt returns a login as the guard with a config sees it.
func LoginAt(cfg *slowdoor.Config, l slowdoor.Login) Login {
	return Login{l.Realm, l.User, ident.PlainIP(l.IP), cfg.ExactNames, cfg.IgnoreCase}
}

// Covers reports whether a block on the target refuses a login.
func (t Target) Covers(l Login) bool {
	switch {
	case t.User == "":
		return t.Range.Contains(l.IP)
	case l.User == "" || t.Realm != l.Realm:
		return false
	case !l.Exact:
		return ident.Fold(t.User) == ident.Fold(l.User)
	case l.IgnoreCase:
		return ident.LowerASCII(t.User) == ident.LowerASCII(l.User)
	}
	return t.User == l.User
}

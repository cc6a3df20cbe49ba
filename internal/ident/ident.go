// Package ident is the one definition of "the same user" and "the same address".
// Guards, blocks, limits, the dashboard, verify and notices all ask here, so that
// they cannot disagree about whom a login concerns.
package ident

import (
	"hash/maphash"
	"strings"
)

// LongestName bounds a name and a realm, in bytes. Folding takes time, so a longer one
// is turned away unread. Cutting it instead would let padding make a new budget.
const LongestName = 1 << 10

// MaxName is how many bytes of a name or a realm are kept in events, the log,
// blocks and sessions. Counting always uses the whole name.
const MaxName = 256

// ClipName returns at most [MaxName] bytes of a name.
func ClipName(name string) string { return Clip(name, MaxName) }

// Names says how one guard compares names. The zero value is the default.
//
// There are two questions, and they err in opposite directions. Spellings that
// might be one user share their failures, or each would have its own budget.
// Spellings share trust only if they are sure to be one account, or a look-alike
// could earn it for someone else.
type Names struct {
	Exact      bool // the app passes a canonical id, so nothing is folded
	IgnoreCase bool // the app ignores ASCII case
}

// Account returns the spelling that a name's trust belongs to.
func (n Names) Account(name string) string {
	if n.IgnoreCase {
		return LowerASCII(name)
	}
	return name
}

// Counted returns the spelling that a name's failures count under.
func (n Names) Counted(name string) string {
	if n.Exact {
		return n.Account(name)
	}
	return trimSeparators(Fold(name))
}

// CountedRealm returns the spelling of a realm that its users' failures count under. A
// realm is often a host's name, which a client can spell in any case and end with a dot.
func CountedRealm(realm string) string { return strings.TrimRight(Fold(realm), ".") }

// SameRealm reports whether the users of two realms share their failures and locks.
func SameRealm(a, b string) bool { return a == b || CountedRealm(a) == CountedRealm(b) }

// SameAccount reports whether two names are sure to be one account.
func (n Names) SameAccount(a, b string) bool { return n.Account(a) == n.Account(b) }

// SameBudget reports whether two names share their failures and locks.
func (n Names) SameBudget(a, b string) bool { return n.Counted(a) == n.Counted(b) }

// The seed keeps a client from choosing names that collide.
var seed = maphash.MakeSeed()

// Hash is the same for the names that share a budget. It is for tables in this
// process's memory, and does not allocate for a usual name.
func (n Names) Hash(realm, name string) uint64 {
	var hash uint64
	if realm != "" {
		realm = CountedRealm(realm) // which may leave nothing, as of "."
	}
	if realm != "" {
		hash = 31 * maphash.String(seed, realm)
	}
	var lower [64]byte
	if n.Exact || len(name) > len(lower) {
		return hash + maphash.String(seed, n.Counted(name))
	}
	name = trimSeparators(name)
	for i, c := range []byte(name) {
		if c <= ' ' || c > '~' {
			return hash + maphash.String(seed, n.Counted(name))
		}
		lower[i] = byte(lowerRune(rune(c)))
	}
	return hash + maphash.Bytes(seed, lower[:len(name)])
}

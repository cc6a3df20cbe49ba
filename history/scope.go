package history

import (
	"cmp"
	"hash/maphash"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A Scope is where something happened: at one guard of one set of users, on one site. The
// fields are those of [slowdoor.Event], or [Any].
type Scope struct{ Users, Guard, Site string }

// Any in a field of a query's scope selects them all. In an entry's scope it says that the
// entry is about them all, as a release is about every site that has those users.
const Any = "*"

// Everything is the scope of all guards and sites.
var Everything = Scope{Any, Any, Any}

func (s Scope) overlaps(other Scope) bool {
	meet := func(a, b string) bool { return a == b || a == Any || b == Any }
	return meet(s.Users, other.Users) && meet(s.Guard, other.Guard) && meet(s.Site, other.Site)
}

func (s Scope) kept() Scope {
	return Scope{keptText(s.Users, maxName), keptText(s.Guard, maxName), keptText(s.Site, maxName)}
}

func (s Scope) appendTo(b []byte) []byte { return appendTexts(b, s.Users, s.Guard, s.Site) }

func (s *Scope) read(r *wire.Reader) { readTexts(r, &s.Users, &s.Guard, &s.Site) }

// The most bytes that are kept of a name, of a realm, and of any other text.
const maxName, maxRealm, maxDetail = 64, 32, 200

// Ellipsis ends a text of which only the start has been kept.
const Ellipsis = "…"

// keptText returns a copy, since an event's string may be a part of a large request, and
// would keep all of that in memory.
func keptText(s string, limit int) string {
	if len(s) > limit {
		return ident.Clip(s, limit) + Ellipsis
	}
	return strings.Clone(s)
}

// The random seed keeps a client from choosing names or addresses whose hashes collide.
var seed = maphash.MakeSeed()

// A guardName tells a guard from all others in a store.
type guardName struct{ users, guard string }

// guardRules are what a guard takes for one user, one address and one subnet.
type guardRules struct {
	guardName
	salt            uint64 // a hash of the guardName
	names           ident.Names
	address, subnet ident.Mask
}

func rulesOf(cfg *slowdoor.Config) *guardRules {
	policy, name := cmp.Or(cfg.Policy, &slowdoor.Policy{}), guardName{cfg.Users, cmp.Or(cfg.Name, "login")}
	return &guardRules{
		guardName: name,
		salt:      maphash.Comparable(seed, name),
		names:     ident.Names{Exact: cfg.ExactNames, IgnoreCase: cfg.IgnoreCase},
		address:   ident.Mask{V4: 32, V6: cmp.Or(policy.IPPrefixV6, 64)},
		subnet:    ident.Mask{V4: cmp.Or(policy.SubnetPrefixV4, 24), V6: cmp.Or(policy.SubnetPrefixV6, 48)},
	}
}

// hash stands for a user in this process's memory.
func (g *guardRules) hash(realm, name string) uint64 { return g.salt ^ g.names.Hash(realm, name) }

// Describe tells the recorder how a guard compares names and groups addresses, so that it
// does the same. Only a guard that changes ExactNames or its policy's prefixes needs it.
func (r *Recorder) Describe(guard slowdoor.Config) { r.activities.describe(rulesOf(&guard)) }

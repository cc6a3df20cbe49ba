package trust

import (
	"cmp"
	"slices"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// An account can have several names, such as its own and its e-mail address. Each name
// keeps its own records, so that a decision about a stranger is the same whether or not the
// name has others. This file says which names are one account's, and keeps them in step.

const (
	// MaxNames is how many names an account has at once.
	MaxNames = 8

	// A name that leaves an account leaves a revocation behind, which cannot be evicted.
	// So an account gains only this many in a day.
	newNamesPerDay = 8
)

// An Owner is an account as the app has described it. Each of its names has a copy.
type Owner struct {
	ID, Name, Email string
	Names           []string // oldest first

	gained Spellings // the names that it has gained today
}

// Exists reports whether the name has an owner.
func (o *Owner) Exists() bool { return len(o.Names) > 0 }

// Is reports whether two descriptions are of one account. A name can pass to another
// person, so the ids decide if both have one.
func (o *Owner) Is(other *Owner) bool {
	if o.ID != "" && other.ID != "" {
		return o.ID == other.ID
	}
	return o.Name != "" && o.Name == other.Name
}

// Contradicts reports whether a description says that a login was not to o.
func (o *Owner) Contradicts(said *Owner) bool {
	return o.Exists() && (said.Name != "" || said.ID != "" && o.ID != "") && !o.Is(said)
}

func (o *Owner) hasAddress(name string) bool {
	return o.Email != "" && ident.LowerASCII(o.Email) == ident.LowerASCII(name)
}

// A Record is all that is stored for one exact name.
type Record struct {
	Name    string
	Account Account
	Profile Profile

	Replaced []Known // the addresses that have made room for others
}

// IsKnown reports whether the name has logged in, or is that of an account which has. A
// name from the first release has no profile until its next login.
func (r *Record) IsKnown() bool {
	return r.Profile.Used != 0 || r.Account.Issued > r.Account.Revoked || len(r.Account.Addresses) > 0
}

// learn copies an address from another name's record, unless r has been forgotten since.
func (r *Record) learn(k Known, from *Account) {
	isAsLate := func(own Known) bool { return own.Key == k.Key && own.Expires >= k.Expires }
	if slices.ContainsFunc(r.Account.Addresses, isAsLate) {
		return
	}
	before := slices.Clone(r.Account.Addresses)
	r.Account.Merge(&Account{Revoked: min(from.Revoked, r.Account.Revoked), Addresses: []Known{k}})
	for _, old := range before {
		if !r.Account.Knows(old.Key, 0) {
			r.Replaced = append(r.Replaced, old)
		}
	}
}

// Forget revokes all of a name's trust, with its unlock links.
func (r *Record) Forget(now int64) {
	if r.IsKnown() {
		r.Profile.Used, r.Profile.Forgotten = cmp.Or(r.Profile.Used, now), now
	}
	r.Replaced, r.Profile.Devices = append(r.Replaced, r.Account.Addresses...), nil
	r.Account.Revoke(now)
}

// forgetUpTo catches up with a Forget that reached the account before the name was its own.
func (r *Record) forgetUpTo(then int64) {
	if then <= r.Profile.Forgotten {
		return
	}
	r.Profile.Forgotten, r.Account.Revoked = then, max(r.Account.Revoked, then)
	r.Account.Addresses = slices.DeleteFunc(r.Account.Addresses, func(k Known) bool {
		if k.LastUsed() < then {
			r.Replaced = append(r.Replaced, k)
		}
		return k.LastUsed() < then
	})
}

// leave takes a name from its account. It may be someone else's next, so its trust ends.
func (r *Record) leave(now int64) {
	r.Forget(now)
	r.Profile = Profile{}
}

// Records are those of some names, and of all the other names of their accounts.
type Records []*Record

// Find returns a name's record, or nil.
func (rs Records) Find(name string) *Record {
	if i := slices.IndexFunc(rs, func(r *Record) bool { return r.Name == name }); i >= 0 {
		return rs[i]
	}
	return nil
}

// Account returns a name's record, and after it those of its account's other names. A name
// counts only if its own profile agrees, since it may have passed to another account.
func (rs Records) Account(name string) Records {
	own := rs.Find(name)
	all := Records{own}
	for _, other := range own.Profile.Owner.Names {
		if r := rs.Find(other); r != nil && r != own && r.Profile.Owner.Is(&own.Profile.Owner) {
			all = append(all, r)
		}
	}
	return all
}

// Names returns the records' names.
func (rs Records) Names() (names []string) {
	for _, r := range rs {
		names = append(names, r.Name)
	}
	return names
}

// Share makes an address that is known for one of an account's names known for the others.
// It also keeps their profiles from expiring.
func (rs Records) Share(name string, address ident.AddressKey, now int64) {
	all := rs.Account(name)
	i := slices.IndexFunc(all[0].Account.Addresses, func(k Known) bool { return k.Key == address })
	for _, r := range all[1:] {
		if i >= 0 {
			r.learn(all[0].Account.Addresses[i], &all[0].Account)
		}
		if r.Profile.IsStale(now) {
			r.Profile.Used = now
		}
	}
}

// A Claim is what the app has said about a login.
type Claim struct {
	Typed string // the name that has logged in
	Said  Owner  // with the names that the app gives the account, which no login has proved

	// HadSameUser reports whether the earlier logins under a name were to this account.
	HadSameUser func(*Record) bool
}

// Link gives an account its names, and reports whether the typed one is among them.
//
// The typed name is the account's, since the app has just accepted it. A name that the app
// only mentions is taken if nobody else has it. So neither a false address in a profile nor
// a name that copies someone's address gains an account anything of another's.
func (rs Records) Link(c Claim, now int64) (ownsTyped bool) {
	typed := rs.Find(c.Typed)
	owner, members := rs.findOwner(c, typed)

	// The account loses the name or the address that it has given up.
	before := owner
	owner.ID, owner.Name = cmp.Or(c.Said.ID, owner.ID), cmp.Or(c.Said.Name, owner.Name, c.Typed)
	if holder := rs.Find(ident.LowerASCII(c.Said.Email)); holder != nil && !holder.isOthersAddress(&owner) || c.Said.hasAddress(c.Typed) {
		owner.Email = c.Said.Email
	}
	isMain := func(r *Record) bool { return r == typed || r.Name == owner.Name || owner.hasAddress(r.Name) }
	members = slices.DeleteFunc(members, func(r *Record) bool {
		isGone := !isMain(r) && (r.Name == before.Name || before.hasAddress(r.Name))
		if isGone {
			r.leave(now)
		}
		return isGone
	})

	for _, name := range append([]string{c.Typed}, c.Said.Names...) {
		r := rs.Find(name)
		// An address is claimed in lower case, so that no other spelling gets round that.
		isUnclaimed := r != typed && r.Name != owner.Name && r.Name != ident.LowerASCII(r.Name) && members.Find(ident.LowerASCII(r.Name)) == nil
		if slices.Contains(members, r) || !isMain(r) || isUnclaimed || !r.mayJoin(&owner, c) || !owner.gained.Add(newNamesPerDay, now) {
			continue
		}
		if r.Profile.Owner.Exists() {
			rs.take(r, now)
		}
		if members = append(members, r); len(members) > MaxNames {
			oldest := max(0, slices.IndexFunc(members, func(r *Record) bool { return !isMain(r) }))
			members[oldest].leave(now)
			members = slices.Delete(members, oldest, oldest+1)
		}
	}
	members.setOwner(owner, now)
	return slices.Contains(members, typed)
}

// findOwner returns the account that a claim is about, as it was stored, and its names' records.
func (rs Records) findOwner(c Claim, typed *Record) (owner Owner, members Records) {
	for _, name := range append([]string{c.Typed}, c.Said.Names...) {
		r := rs.Find(name)
		if stored := &r.Profile.Owner; stored.Exists() && (stored.Is(&c.Said) || r == typed && !stored.Contradicts(&c.Said)) {
			if !owner.Exists() {
				owner = *stored
			}
			for _, name := range stored.Names {
				if member := rs.Find(name); member != nil && member.Profile.Owner.Is(stored) && !slices.Contains(members, member) {
					members = append(members, member)
				}
			}
		}
	}
	return owner, members
}

func (r *Record) isOthersAddress(owner *Owner) bool {
	return r.Profile.Owner.hasAddress(r.Name) && !r.Profile.Owner.Is(owner)
}

// mayJoin reports whether a name can become an account's.
func (r *Record) mayJoin(owner *Owner, c Claim) bool {
	switch holder := &r.Profile.Owner; {
	case r.Name == c.Typed:
		// An address passes only to an account that logs in by it, and has it as its own.
		return !r.isOthersAddress(owner) || c.Said.hasAddress(r.Name)
	case holder.Exists():
		// The app has given the name to a new account.
		return r.Name == holder.Name && holder.Name == owner.Name && !r.isOthersAddress(owner)
	default:
		// Whoever has logged in under it may be someone else.
		return !r.IsKnown() || c.HadSameUser(r)
	}
}

// take removes a name from the account that has it.
func (rs Records) take(r *Record, now int64) {
	former, others := r.Profile.Owner, rs.Account(r.Name)[1:]
	if former.hasAddress(r.Name) {
		former.Email = ""
		// Its other spellings go with it.
		others = slices.DeleteFunc(others, func(other *Record) bool {
			isGone := other.Name != former.Name && r.Profile.Owner.hasAddress(other.Name)
			if isGone {
				other.leave(now)
			}
			return isGone
		})
	}
	if former.Name == r.Name && former.ID != "" {
		former.Name = "" // or a login with no id would be taken for both accounts
	}
	r.leave(now)
	others.setOwner(former, now)
}

// setOwner makes the records one account's. Those that are new to it share their addresses.
func (rs Records) setOwner(owner Owner, now int64) {
	owner.Names = rs.Names()
	isChanged := slices.ContainsFunc(rs, func(r *Record) bool { return !slices.Equal(r.Profile.Owner.Names, owner.Names) })
	var forgotten int64
	for _, r := range rs {
		forgotten = max(forgotten, r.Profile.Forgotten)
	}
	for _, r := range rs {
		r.Profile.Owner, r.Profile.Used = owner, cmp.Or(r.Profile.Used, now)
		r.forgetUpTo(forgotten)
	}
	for _, r := range rs {
		for i := 0; isChanged && i < len(rs); i++ {
			for _, k := range slices.Clone(rs[i].Account.Addresses) {
				r.learn(k, &rs[i].Account)
			}
		}
	}
}

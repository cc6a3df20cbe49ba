package history

import (
	"cmp"
	"maps"
	"slices"
)

// A ranking adds up one list over a report's hours and scopes.
type ranking struct{ leaders map[leaderID]*contender }

// A leaderID is a row's id, and for a name also its set of users.
type leaderID struct {
	row   [6]byte
	users string
}

type contender struct {
	Leader
	largest int // the count of the row that its scope and spelling are from
}

// maxContenders bounds a ranking's memory. At twice as many, the lower half is dropped.
const maxContenders = 10 * MaxLimit

func (k *ranking) add(l list, scope Scope, w row) {
	id := leaderID{row: w.id}
	if l >= firstNameList {
		id.users = scope.Users
	}
	if k.leaders == nil {
		k.leaders = map[leaderID]*contender{}
	}
	c := k.leaders[id]
	if c == nil {
		c = &contender{}
		k.leaders[id] = c
	}
	c.Count, c.KnownUser = c.Count+w.total(), c.KnownUser || l == refusedAccounts
	if w.total() > c.largest {
		c.Realm, c.Name, c.Scope, c.largest = w.realm, w.name, scope, w.total()
	}
	if len(k.leaders) >= 2*maxContenders {
		last := k.top(maxContenders)[maxContenders-1]
		maps.DeleteFunc(k.leaders, func(_ leaderID, c *contender) bool { return compareLeaders(c.Leader, last) > 0 })
	}
}

func compareLeaders(a, b Leader) int {
	if a.KnownUser != b.KnownUser {
		if a.KnownUser {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Realm, b.Realm), compareScopes(a.Scope, b.Scope))
}

func (k *ranking) top(n int) (leaders []Leader) {
	for _, c := range k.leaders {
		leaders = append(leaders, c.Leader)
	}
	slices.SortFunc(leaders, compareLeaders)
	return leaders[:min(n, len(leaders))]
}

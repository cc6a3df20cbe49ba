package history

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// A list is one of the rankings that each hour and each day has. The order is part of the
// stored format.
type list int

const (
	sources list = iota
	subnets
	targets
	refusedAccounts // apart from refusedNames, so that made-up names cannot push them out
	refusedNames
	heldUsers
	listCount

	firstNameList = targets
)

// The bounds of one stored list.
const listRows, listBytes = 20, 768

// A row is an address, a network or a user in a list.
type row struct {
	id          [6]byte // the same for spellings that share a budget
	realm, name string

	// The earlier part of a gain counts only if the list lacks the row, since it has then dropped
	// that part. Otherwise a key that gains a little at a time could never get into a full list.
	gain
}

func (w *row) total() int { return w.count + w.earlier }

// newRow is given a name as events show it, so the hash need not be keyed.
func newRow(realm, name string, names ident.Names, g gain) row {
	sum := sha256.Sum256(appendTexts(nil, ident.CountedRealm(realm), names.Counted(name)))
	return row{[6]byte(sum[:]), realm, name, g}
}

func (w *row) appendTo(b []byte) []byte {
	return appendNumbers(appendTexts(append(b, w.id[:]...), w.realm, w.name), w.total())
}

// lists are one scope's rankings in an hour or a day.
type lists [listCount][]row

func (s *lists) isEmpty() bool {
	return !slices.ContainsFunc(s[:], func(rows []row) bool { return len(rows) > 0 })
}

func (s *lists) Add(other *lists) {
	for l, gains := range other {
		rows := s[l]
		for _, more := range gains {
			if i := slices.IndexFunc(rows, func(w row) bool { return w.id == more.id }); i >= 0 {
				rows[i].count += more.count
			} else {
				rows = append(rows, more)
			}
		}
		// Of equals the earlier stays, so a flood of single attempts does not rewrite the record.
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.total(), a.total()) })
		kept := 0
		for encoded := []byte(nil); kept < min(len(rows), listRows); kept++ {
			if encoded = rows[kept].appendTo(encoded); len(encoded) > listBytes {
				break
			}
		}
		s[l] = rows[:kept]
	}
}

func (s *lists) Append(b []byte) []byte {
	for _, rows := range s {
		b = appendNumbers(b, len(rows))
		for i := range rows {
			b = rows[i].appendTo(b)
		}
	}
	return b
}

func (s *lists) Decode(r *wire.Reader) {
	for l := range s {
		for range r.Count() {
			var w row
			r.Fill(w.id[:])
			readTexts(r, &w.realm, &w.name)
			w.count = readNumber(r)
			s[l] = append(s[l], w)
		}
	}
}

package history

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/wire"
)

// Each name's attempts are in a folder, and a keyed hash of the name picks the shelf that
// the folder is on. A key for each account would be simpler, but then the store's size would have
// no bound, and turning history off would have to walk the store to find them.
const (
	accountShelves  = 1 << 15
	nameShelves     = 1 << 9 // for names that have never logged in
	foldersPerShelf = 8
)

// A nameID is the keyed hash of a guard and a name.
type nameID keyring.MAC

func (r *Recorder) idOf(rules *guardRules, realm, name string) nameID {
	return r.ring.Sign(keyring.Note, nil, string(appendTexts(nil, rules.users, rules.guard, ident.CountedRealm(realm), rules.names.Counted(name))))
}

func (id nameID) tag() uint64 { return binary.BigEndian.Uint64(id[:]) }

func (id nameID) shelf(kind recordKind) key {
	shelves := uint64(nameShelves)
	if kind == accountShelf {
		shelves = accountShelves
	}
	return key{kind: kind, number: int64(binary.BigEndian.Uint64(id[8:]) % shelves)}
}

func (r *Recorder) shelve(names []*triedName, expires int64) {
	for _, n := range names {
		id, kind := r.idOf(n.rules, n.realm, n.typed), nameShelf
		if n.isAccount {
			kind = accountShelf
		}
		r.db.shelves.add(id.shelf(kind), expires, &shelf{[]folder{{id.tag(), n.attempts, n.hash}}})
	}
}

// tidyShelf drops what is too old from a shelf that is about to be stored. It also learns
// owners' addresses from before the start, and from other replicas.
func (r *Recorder) tidyShelf(s *shelf) {
	s.dropBefore(r.oldest())
	for _, f := range s.folders {
		for i := 0; f.hash != 0 && i < len(f.attempts); i++ {
			r.names.rememberPlace(f.hash, &f.attempts[i])
		}
	}
}

type shelf struct{ folders []folder }

type folder struct {
	tag      uint64
	attempts attemptList
	hash     uint64 // the name's [guardRules.hash], if this process has just seen it; not stored
}

func (s *shelf) find(tag uint64) *folder {
	if i := slices.IndexFunc(s.folders, func(f folder) bool { return f.tag == tag }); i >= 0 {
		return &s.folders[i]
	}
	return nil
}

// lastUsed returns the time of the owner's last attempt, and of anyone's.
func (f *folder) lastUsed() (byOwner, byAnyone int64) {
	for _, a := range f.attempts {
		if byAnyone = a.Time.UnixMilli(); a.Own {
			byOwner = byAnyone
		}
	}
	return byOwner, byAnyone
}

// Add makes room by dropping the folder whose owner has been away the longest, which no
// stranger can influence.
func (s *shelf) Add(other *shelf) {
	for _, more := range other.folders {
		f := s.find(more.tag)
		if f == nil {
			s.folders = slices.Insert(s.folders, 0, folder{tag: more.tag})
			f = &s.folders[0]
		}
		f.hash, f.attempts = more.hash, append(f.attempts, more.attempts...).tidied()
	}
	if len(s.folders) > foldersPerShelf {
		slices.SortStableFunc(s.folders, func(a, b folder) int {
			aOwner, aAnyone := a.lastUsed()
			bOwner, bAnyone := b.lastUsed()
			return cmp.Or(cmp.Compare(bOwner, aOwner), cmp.Compare(bAnyone, aAnyone))
		})
		s.folders = s.folders[:foldersPerShelf]
	}
}

func (s *shelf) dropBefore(oldest int64) {
	for i := range s.folders {
		s.folders[i].attempts = s.folders[i].attempts.since(oldest)
	}
	s.folders = slices.DeleteFunc(s.folders, func(f folder) bool { return len(f.attempts) == 0 })
}

func (s *shelf) Append(b []byte) []byte {
	for _, f := range s.folders {
		b = appendNumbers(binary.BigEndian.AppendUint64(b, f.tag), len(f.attempts))
		for i := range f.attempts {
			a := &f.attempts[i]
			b = appendAddress(appendNumbers(appendTime(b, a.Time), a.Count), a.IP)
			b = appendTexts(b, string(a.Outcome), string(a.Lane), a.Site, a.Spelling, string(a.Reason), a.Rule)
			b = appendFlags(b, a.DryRun, a.Repeat, a.Own)
		}
	}
	return b
}

func (s *shelf) Decode(r *wire.Reader) {
	for r.More() {
		f := folder{tag: r.Uint64()}
		for range r.Count() {
			a := Attempt{Time: readTime(r), Count: readNumber(r), IP: readAddress(r)}
			readTexts(r, (*string)(&a.Outcome), (*string)(&a.Lane), &a.Site, &a.Spelling, (*string)(&a.Reason), &a.Rule)
			readFlags(r, &a.DryRun, &a.Repeat, &a.Own)
			f.attempts = append(f.attempts, a)
		}
		s.folders = append(s.folders, f)
	}
}

package detect

import (
	"encoding/binary"
	"slices"

	"github.com/slowdoor/slowdoor/internal/wire"
)

const (
	minute = 60_000

	// Window is how many minutes a tally looks back.
	Window = 15

	// maxMembers is enough for every threshold, and bounds a tally.
	maxMembers = 64
)

// A set holds hashes, each with the minute in which it was last seen. The same
// sighting can be added twice, so replicas merge theirs without keeping track.
type set []member

type member struct{ hash, minute uint32 }

func (s set) has(hash uint32) bool {
	return slices.ContainsFunc(s, func(m member) bool { return m.hash == hash })
}

// add reports whether the set has changed. A full one loses its oldest member,
// unless that is as recent as the new one.
func (s *set) add(m member) bool {
	oldest := 0
	for i, have := range *s {
		if have.hash == m.hash {
			if m.minute > have.minute { // a needless write would take the memory from another core
				(*s)[i] = m
			}
			return m.minute > have.minute
		}
		if have.minute < (*s)[oldest].minute {
			oldest = i
		}
	}
	if len(*s) < maxMembers {
		*s = append(*s, m)
		return true
	}
	if (*s)[oldest].minute >= m.minute {
		return false
	}
	(*s)[oldest] = m
	return true
}

// A tally is what has been seen of one subject.
type tally struct {
	// The failed and refused attempts. For a source, such as an address, this has
	// the names that it tried. For a name, it has the addresses that tried it.
	misses set

	// For a source, the names that it has logged in as. For a name, its failed
	// logins, each under a random hash so that the set counts them.
	logins set
}

func (t *tally) sets() [2]*set { return [2]*set{&t.misses, &t.logins} }

// age drops the members that are too old, or from before the clock jumped back.
func (t *tally) age(now int64) {
	for _, s := range t.sets() {
		*s = slices.DeleteFunc(*s, func(m member) bool { return max(now/minute-int64(m.minute), int64(m.minute)-now/minute) >= Window })
	}
}

// sprayed returns how many names a source has failed on and not then logged in
// as, or zero if it has too many successes for a guesser.
func (t *tally) sprayed() int {
	n := 0
	for _, m := range t.misses {
		if !t.logins.has(m.hash) {
			n++
		}
	}
	// A full set of misses understates them, so it takes more successes to excuse it.
	overflowing := len(t.misses) == maxMembers && len(t.logins) < maxMembers/2
	if len(t.logins)*4 > n && !overflowing {
		return 0
	}
	return n
}

func (t *tally) isNotable(scope Scope) bool {
	if scope == Name {
		return max(len(t.misses), len(t.logins)) >= notable
	}
	return t.sprayed() >= notable
}

// copyFrom makes t a copy of another tally, in the memory that t has.
func (t *tally) copyFrom(other *tally) {
	t.misses, t.logins = append(t.misses[:0], other.misses...), append(t.logins[:0], other.logins...)
}

// merge adds another's sightings, and reports whether any was new.
func (t *tally) merge(other *tally) (changed bool) {
	for i, s := range other.sets() {
		for _, m := range *s {
			changed = t.sets()[i].add(m) || changed
		}
	}
	return changed
}

// version starts each of this package's records. One that cannot be read is
// taken for empty: signals are advice, and build up again.
const version = 1

func (t *tally) encode() []byte {
	b := append(make([]byte, 0, 3+8*(len(t.misses)+len(t.logins))), version)
	for _, s := range t.sets() {
		b = binary.AppendUvarint(b, uint64(len(*s)))
		for _, m := range *s {
			b = binary.BigEndian.AppendUint64(b, uint64(m.hash)<<32|uint64(m.minute))
		}
	}
	return b
}

func (t *tally) decode(record []byte) {
	r := wire.Open(record, version)
	for _, s := range t.sets() {
		*s = (*s)[:0]
		for range r.Count() {
			n := r.Uint64()
			*s = append(*s, member{uint32(n >> 32), uint32(n)})
		}
	}
}

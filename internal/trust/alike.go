package trust

import (
	"slices"

	"github.com/slowdoor/slowdoor/internal/wire"
)

const alikeVersion, maxAlike = 1, 8

// Alike lists the spellings of one folded name that have logged in, the latest last. It
// leads an administrator from "johnsmith" or "john smith" to the account "John Smith".
type Alike []string

// AlikeLifetime is how long the list is kept after it was last written.
const AlikeLifetime = TokenLifetime + day

// With returns the list with a spelling as its latest.
func (a Alike) With(name string) Alike {
	a = append(slices.DeleteFunc(a, func(other string) bool { return other == name }), name)
	return a[max(0, len(a)-maxAlike):]
}

// Append appends the stored form of a to b.
func (a Alike) Append(b []byte) []byte { return appendTexts(append(b, alikeVersion), a) }

// DecodeAlike reads a stored list. A nil record is an empty one.
func DecodeAlike(record []byte) (Alike, error) {
	if record == nil {
		return nil, nil
	}
	r := wire.Open(record, alikeVersion)
	names := readTexts(&r, maxAlike)
	return names, r.Close()
}

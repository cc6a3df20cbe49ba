package config

import (
	"slices"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// An Owner is an account's own name, and where its mail goes.
type Owner struct {
	User  string `json:"user"`
	Email string `json:"email"`
}

// HasAddress reports whether a name is the owner's e-mail address, in any case.
func (o Owner) HasAddress(name string) bool {
	return ident.LowerASCII(name) == ident.LowerASCII(o.Email)
}

// Owners are the rows of users_file. Each is under its folded name, and under its folded address.
type Owners map[string][]Owner

// Alike returns the owners whose names or addresses any guard might take for the given one.
func (o Owners) Alike(name string) []Owner { return slices.Clone(o[ident.Names{}.Counted(name)]) }

func (o Owners) add(owner Owner) {
	for _, key := range slices.Compact([]string{ident.Names{}.Counted(owner.User), ident.Names{}.Counted(owner.Email)}) {
		o[key] = append(o[key], owner)
	}
}

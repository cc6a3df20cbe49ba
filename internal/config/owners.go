package config

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/mail"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/textfile"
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

// readOwners reads lines of a user's name and then an address, as a spreadsheet
// or a database saves them. The first line may be a heading.
func readOwners(r io.Reader) (Owners, error) {
	owners, rows := Owners{}, 0
	lines := bufio.NewScanner(textfile.Decode(r))
	for number := 1; lines.Scan(); number++ {
		line := strings.Trim(lines.Text(), " \t,;")
		if line == "" || line[0] == '#' {
			continue
		}
		rows++
		cut := strings.LastIndexAny(line, ",;\t| ")
		user, email := strings.Trim(line[:max(0, cut)], ",;\t| \""), strings.Trim(line[cut+1:], `"`)
		if _, err := mail.ParseAddress(email); err == nil && user != "" && !strings.ContainsAny(user, ",;\t|") {
			owners.add(Owner{user, email})
		} else if rows > 1 {
			return nil, fmt.Errorf("line %d is not a name and then an e-mail address", number)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, errors.New("a line is longer than 64 KiB")
	}
	if len(owners) == 0 {
		return nil, cmp.Or(lines.Err(), errors.New("no line is a name and then an e-mail address"))
	}
	return owners, lines.Err()
}

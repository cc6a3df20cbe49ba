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

// Owners are the rows of users_file, by folded name.
type Owners map[string][]Owner

// Alike returns the owners whose names any guard might take for the given one.
func (o Owners) Alike(name string) []Owner { return slices.Clone(o[ident.Names{}.Counted(name)]) }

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
			owners[ident.Names{}.Counted(user)] = append(owners[ident.Names{}.Counted(user)], Owner{user, email})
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

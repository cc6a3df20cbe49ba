package config

import (
	"errors"
	"fmt"
	"io"
	"net/mail"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

// These are the headings of the two columns. If a file has several, the first here is taken.
// A vague one may be a person's name or a number, so it counts only if it has no rival.
var (
	userHeadings = []string{
		"username", "login", "loginname", "loginid", "userlogin", "samaccountname", "userprincipalname", "user",
		"benutzername", "benutzer", "anmeldename", "identifiant", "utilisateur", "usuario", "gebruikersnaam",
	}
	vagueHeadings = []string{"account", "accountname", "uid", "userid", "nickname", "name"}
	emailHeadings = []string{"email", "emailaddress", "mail", "mailaddress", "useremail", "primaryemail", "address"}
)

// ownerColumns say where a row has the name and the address.
type ownerColumns struct {
	separator   rune
	user, email int
	line, width int  // of the headings, or 0 if there are none
	isGuess     bool // no heading says which column has the name
}

// readOwners reads a users_file: a table with headings, or lines of a name and then an address.
// No error quotes a cell, since an export of users may have their secrets too.
func readOwners(r io.Reader) (_ Owners, warnings []string, _ error) {
	lines, err := textfile.NewLines(r)
	if err != nil {
		return nil, nil, err
	}
	columns, err := findOwnerColumns(lines.Peek(textfile.MaxLine))
	if err != nil {
		return nil, nil, err
	}
	for lines.Number < columns.line {
		if _, err := lines.Next(); err != nil {
			return nil, nil, err
		}
	}
	owners, table := Owners{}, lines.Table(columns.separator)
	if columns.isGuess {
		warnings = append(warnings, "the first column is taken for the names that users log in with; if it has them, head it username")
	}
	var noAddress, repeated []int
	addresses := map[string]string{}
	for {
		cells, err := table.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, fmt.Errorf("line %d: %w", table.Line, err)
		}
		text := strings.Join(cells, "")
		user, email := columns.pick(cells)
		address, notAddress := mail.ParseAddress(email)
		switch isOwner := user != "" && notAddress == nil; {
		case text == "", text[0] == '#' && (columns.line == 0 || !isOwner):
		case !utf8.ValidString(user):
			return nil, nil, fmt.Errorf("line %d is not in UTF-8; save the file as UTF-8", table.Line)
		case columns.line > 0 && len(cells) > columns.width && strings.Join(cells[columns.width:], "") != "":
			return nil, nil, fmt.Errorf("line %d has more cells than there are headings; put quotes around a cell that has a %q", table.Line, columns.separator)
		case isOwner:
			if earlier, ok := addresses[user]; ok && !strings.EqualFold(earlier, address.Address) {
				repeated = append(repeated, table.Line)
			}
			addresses[user] = address.Address
			owners.add(Owner{user, address.Address})
		case columns.line > 0 && user != "" && (email == "" || email == "NULL") && (len(cells) >= columns.width || !strings.Contains(text, "@")):
			noAddress = append(noAddress, table.Line)
		case columns.line == 0 && len(owners)+len(warnings) == 0 && !strings.Contains(text, "@"):
			warnings = append(warnings, fmt.Sprintf("line %d has no e-mail address, and is taken for a heading", table.Line))
		case columns.line > 0:
			return nil, nil, fmt.Errorf("line %d does not have a name in column %d and one e-mail address in column %d", table.Line, columns.user+1, columns.email+1)
		default:
			return nil, nil, fmt.Errorf("line %d is not a name and then an e-mail address", table.Line)
		}
	}
	if len(owners) == 0 {
		return nil, nil, errors.New("no line has a name and an e-mail address")
	}
	if len(noAddress) > 0 {
		warnings = append(warnings, fmt.Sprintf("users with no e-mail address are left out: %d, from line %d on", len(noAddress), noAddress[0]))
	}
	if len(repeated) > 0 {
		warnings = append(warnings, fmt.Sprintf("names that come again with another e-mail address: %d, from line %d on; either address may get the user's mail", len(repeated), repeated[0]))
	}
	return owners, warnings, nil
}

// findOwnerColumns looks for headings above the first e-mail address. Without them the name
// has to come first, since a guess could send one account's unlock link to another's owner.
func findOwnerColumns(start string) (_ ownerColumns, noUser error) {
	for i, line := range strings.Split(start, "\n") {
		isComment := strings.HasPrefix(strings.TrimSpace(line), "#") && !strings.HasPrefix(line, "#,") && !strings.HasPrefix(line, "#;")
		if isComment && strings.Contains(line, "@") {
			continue
		}
		for _, separator := range textfile.Separators {
			cells := textfile.Cells(line, separator)
			if strings.Contains(line, "@") {
				if len(cells) > 1 {
					return ownerColumns{separator: separator}, noUser
				}
				continue
			}
			users, emails := findHeading(cells, userHeadings), findHeading(cells, emailHeadings)
			if users == nil {
				users = columnsOf(cells, vagueHeadings...)
			}
			switch {
			case emails == nil, isComment && (users == nil || users[0] < emails[0]): // a comment counts if it says that the address is first
			case len(users) > 1, len(emails) > 1:
				return ownerColumns{}, fmt.Errorf("line %d has several headings that may be the name's or the address's; head one column username and one email", i+1)
			case users != nil:
				return ownerColumns{separator, users[0], emails[0], i + 1, len(cells), false}, nil
			case emails[0] == 1 && len(cells) == 2:
				return ownerColumns{separator, 0, 1, i + 1, 2, true}, nil
			case len(cells) > 1:
				noUser = fmt.Errorf("line %d has a heading for the e-mail address, but none such as user or name", i+1)
			}
		}
		if strings.Contains(line, "@") {
			break
		}
	}
	return ownerColumns{separator: ','}, noUser
}

// findHeading returns the columns of the first heading that any has.
func findHeading(cells, headings []string) []int {
	for _, heading := range headings {
		if columns := columnsOf(cells, heading); columns != nil {
			return columns
		}
	}
	return nil
}

func columnsOf(cells []string, headings ...string) (columns []int) {
	for i, cell := range cells {
		if slices.Contains(headings, textfile.Heading(cell)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// pick returns a row's name and address. Either is empty if the row does not have it.
func (c ownerColumns) pick(cells []string) (user, email string) {
	if c.line > 0 {
		cells = append(cells, make([]string, max(c.user, c.email))...)
		return cells[c.user], cells[c.email]
	}
	cells = slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })
	if len(cells) == 1 { // a line that was typed, with a space or with another line's separator
		const gaps = textfile.Separators + " "
		line := strings.TrimRight(cells[0], gaps)
		cut := strings.LastIndexAny(line, gaps) + 1
		if user = strings.Trim(strings.TrimRight(line[:cut], gaps+":="), gaps+`"`); !strings.ContainsAny(user, textfile.Separators) {
			return user, strings.Trim(line[cut:], `"`)
		}
	}
	if len(cells) != 2 {
		return "", ""
	}
	return cells[0], cells[1]
}

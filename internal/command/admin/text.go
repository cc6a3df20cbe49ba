package admin

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor/internal/server/api"
)

// printable quotes text that is empty, has space at either end, or has characters that a
// terminal would hide or treat as escape sequences.
func printable(text string) string {
	if text == "" || strings.TrimSpace(text) != text || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

var bareWord = regexp.MustCompile(`^[\w@./:+-]+$`)

// ShellWord quotes text as one argument for bash or zsh, in printable ASCII.
func ShellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	// Escape bytes and not characters, since how a shell reads \u depends on its locale.
	word := []byte("$'")
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' || b == '!' {
			word = fmt.Appendf(word, `\x%02x`, b)
		} else {
			word = append(word, b)
		}
	}
	return string(word) + "'"
}

// String names the user, the address or both.
func (s Subject) String() string {
	switch {
	case s.User == "":
		return s.IP
	case s.IP == "":
		return printable(s.User)
	}
	return printable(s.User) + " at " + s.IP
}

// Span formats a number of seconds in its two largest units, such as 6d23h or 5m.
func Span(seconds int64) string {
	units := []struct {
		seconds int64
		name    string
	}{{24 * 3600, "d"}, {3600, "h"}, {60, "m"}, {1, "s"}}
	for len(units) > 2 && seconds < units[0].seconds {
		units = units[1:]
	}
	var text strings.Builder
	for _, unit := range units[:2] {
		if n := seconds / unit.seconds; n > 0 {
			fmt.Fprint(&text, n, unit.name)
		}
		seconds %= unit.seconds
	}
	return cmp.Or(text.String(), "0s")
}

func entriesTable(entries []api.Entry) string {
	var rows []string
	for _, e := range entries {
		state := "counting"
		if e.Locked {
			state = "locked for " + Span(e.LockedForSeconds)
		} else if e.DemotedForSeconds > 0 {
			state = "demoted for " + Span(e.DemotedForSeconds)
		}
		if e.DryRun {
			state += " (dry run)"
		}
		rows = append(rows, fmt.Sprintf("%s\t%d\t%s\t%s", printable(e.Scope), e.Attempts, state, printable(e.Identifier)))
	}
	return table("RULE\tFAILURES\tSTATE\tWHO", rows)
}

// ListText is a page of entries as a table, with the guard's totals.
func ListText(page api.Listing, otherGuards []string) string {
	text := entriesTable(page.Entries) + fmt.Sprintf("%d shown. The guard has %s%d locked, of %d tracked.\n", page.ReturnedEntries, when(page.Estimated, "about "), page.LockedEntries, page.TrackedEntries)
	if page.NextCursor != nil {
		text += "For more, add --cursor=" + printable(*page.NextCursor) + "\n"
	}
	if len(otherGuards) > 0 {
		text += "For the other guards, add --guard: " + printable(strings.Join(otherGuards, ", ")) + "\n"
	}
	return text
}

package admin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

// maxWhyRows keeps the verdict on screen when a botnet has tried the name.
const maxWhyRows = 20

// plain quotes text that a terminal might obey or hide.
func plain(text string) string {
	if text == "" || strings.TrimSpace(text) != text || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

var bareWord = regexp.MustCompile(`^[\w@./:+-]+$`)

// ShellWord spells text as one argument for bash or zsh, in printable ASCII.
func ShellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	// Bytes, since what a shell makes of \u depends on its locale.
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
		return plain(s.User)
	}
	return plain(s.User) + " at " + s.IP
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

func table(entries []api.Entry) string {
	if len(entries) == 0 {
		return ""
	}
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "RULE\tFAILURES\tSTATE\tWHO")
	for _, e := range entries {
		state := "counting"
		if e.Locked {
			state = "locked for " + seconds(e.LockedForSeconds).String()
		} else if e.DemotedForSeconds > 0 {
			state = "demoted for " + seconds(e.DemotedForSeconds).String()
		}
		if e.DryRun {
			state += " (dry run)"
		}
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\n", plain(e.Scope), e.Attempts, state, plain(e.Identifier))
	}
	_ = w.Flush() // into a builder
	return out.String() + "\n"
}

// ListText is a page of entries as a table, with the guard's totals.
func ListText(page api.Listing) string {
	text := table(page.Entries) + fmt.Sprintf("%d shown. The guard has %d locked, of %d tracked.\n", page.ReturnedEntries, page.LockedEntries, page.TrackedEntries)
	if page.NextCursor != nil {
		text += "For more, add --cursor=" + plain(*page.NextCursor) + "\n"
	}
	return text
}

// The refusals that no rule's lock explains.
var otherReasons = map[slowdoor.Reason]string{
	slowdoor.ReasonBlocked:     "The address is on the deny list. Take it off, and send the server SIGHUP.",
	slowdoor.ReasonFull:        "The store has no room for newcomers. Raise max_keys.",
	slowdoor.ReasonBusy:        "Attempts in flight hold all the places, until they are settled or lapse.",
	slowdoor.ReasonUnavailable: "The store is down.",
	slowdoor.ReasonChallenge:   "A signal is active, and solving a challenge buys an attempt.",
}

// Commands are the shell lines that [Why.Text] offers.
type Commands struct {
	Release string
	Unblock func(network string) string
}

// Text words the answer for s.
func (y Why) Text(s Subject, now time.Time, offer Commands) string {
	var out strings.Builder
	verdict := "is refused"
	if y.Allowed {
		verdict = "may log in"
	}
	fmt.Fprintf(&out, "%v %s", s, verdict)
	if y.Lane != "" {
		fmt.Fprintf(&out, ", in the %s lane", plain(string(y.Lane)))
	}
	if y.Allowed && y.Remaining != nil {
		fmt.Fprintf(&out, ". Failures left: %d", *y.Remaining)
	}
	out.WriteString(".\n")
	releases := y.Rule != ""
	switch {
	case y.Allowed:
	case y.Reason == slowdoor.ReasonBlocked && len(y.Blocks) > 0:
		for _, b := range y.Blocks {
			fmt.Fprintf(&out, "There is a block on %s. %s\n", TargetText(b.Target), ends(now, b.ExpiresIn))
			if b.User == "" {
				fmt.Fprintf(&out, "To lift it: %s\n", offer.Unblock(b.IP))
			}
			releases = releases || b.User != ""
		}
	case y.Rule != "" && y.Reason != slowdoor.ReasonBusy:
		out.WriteString(y.lock(now))
	default:
		fmt.Fprintln(&out, cmp.Or(otherReasons[y.Reason], plain(string(y.Reason))))
	}
	if s.IP == "" {
		out.WriteString("That leaves out what counts by address. Add the user's address to see it.\n")
	}

	rows := slices.SortedStableFunc(slices.Values(y.Entries), func(a, b api.Entry) int { return cmp.Compare(b.LockedForSeconds, a.LockedForSeconds) })
	fmt.Fprint(&out, "\n", table(rows[:min(len(rows), maxWhyRows)]))
	if len(rows) > maxWhyRows {
		fmt.Fprintf(&out, "--json has %d more.\n", len(rows)-maxWhyRows)
	}
	if releases || len(rows) > 0 && rows[0].Locked {
		fmt.Fprintf(&out, "To release: %s\n", offer.Release)
	}
	return strings.TrimRight(out.String(), "\n") + "\n"
}

func (y Why) lock(now time.Time) string {
	text := "Rule " + plain(y.Rule) + " has locked it"
	// A full store may have kept the lock and dropped its count.
	if i := slices.IndexFunc(y.Entries, func(e api.Entry) bool { return e.Scope == y.Rule && e.Locked }); i >= 0 {
		text += fmt.Sprintf(" after %d failures", y.Entries[i].Attempts)
	}
	text += ". " + ends(now, y.RetryAfter) + "\n"
	if y.Reason == slowdoor.ReasonChallenge {
		text += "Meanwhile, solving a challenge buys an attempt.\n"
	}
	return text
}

func ends(now time.Time, left int64) string {
	return fmt.Sprintf("That ends in %v, at %s.", seconds(left), now.Add(seconds(left)).Format(time.DateTime+" MST"))
}

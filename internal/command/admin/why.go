package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config/summary"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

// A Why is what a guard would say to a login now, and the entries behind that.
type Why struct {
	api.Decision
	Entries         []api.Entry `json:"entries"`
	Blocks          []api.Block `json:"blocks"`
	LockedElsewhere []string    `json:"locked_at_other_guards"`
	LockedAtSites   []string    `json:"locked_at_sites,omitempty"`

	rules []summary.Rule
}

// Why asks what would happen to a login by s that has no device token.
func (c *Client) Why(ctx context.Context, s Subject) (Why, error) {
	decision, err := c.check(ctx, s)
	if err != nil {
		return Why{}, err
	}
	list, err := c.Blocks(ctx, s)
	if err != nil {
		return Why{}, err
	}
	others, err := c.LockedElsewhere(ctx, s)
	if err != nil {
		return Why{}, err
	}
	sites, err := c.LockedAtOtherSites(ctx, s)
	if err != nil {
		return Why{}, err
	}
	page, err := c.List(ctx, s, Filter{All: true, Limit: 10_000})
	return Why{decision, page.Entries, list.Blocks, others, sites, page.Config.Rules}, err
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
	Release, Trust string
	Unblock        func(network string) string
	WhyAt          func(guard string) string
	WhyAtSite      func(site string) string
}

// maxWhyRows keeps the verdict on screen when a botnet has tried the name.
const maxWhyRows = 20

// Text formats the answer for a terminal.
func (y Why) Text(s Subject, now time.Time, offer Commands) string {
	var out strings.Builder
	// Given only a user or only an address, the guard's check skips the rules that count the
	// two together. Such a lock then shows only in the entries.
	isPair := s.User != "" && s.IP != ""
	unseenLock := !isPair && slices.ContainsFunc(y.Entries, func(e api.Entry) bool { return e.Locked && !e.DryRun })
	fmt.Fprint(&out, y.verdict(s, unseenLock), y.cause(now, offer), ElsewhereText(y.LockedElsewhere, offer.WhyAt))
	for _, site := range y.LockedAtSites {
		fmt.Fprintf(&out, "The site %s has a user of that name, who is locked. To see it: %s\n", printable(site), offer.WhyAtSite(site))
	}
	if s.IP == "" {
		out.WriteString("That leaves out what counts by address. Add the user's address to see it.\n")
	}

	rows := slices.SortedStableFunc(slices.Values(y.Entries), func(a, b api.Entry) int { return cmp.Compare(b.LockedForSeconds, a.LockedForSeconds) })
	fmt.Fprint(&out, "\n", entriesTable(rows[:min(len(rows), maxWhyRows)]))
	if len(rows) > maxWhyRows {
		fmt.Fprintf(&out, "--json has %d more.\n", len(rows)-maxWhyRows)
	}
	if isPair && y.trustWouldHelp() {
		fmt.Fprintf(&out, "A release would give the guessers a fresh budget too. To let only this address in: %s\n", offer.Trust)
	}
	if y.Rule != "" || unseenLock || slices.ContainsFunc(y.Blocks, func(b api.Block) bool { return b.User != "" }) {
		fmt.Fprintf(&out, "To release: %s\n", offer.Release)
	}
	return strings.TrimRight(out.String(), "\n") + "\n"
}

func (y Why) verdict(s Subject, unseenLock bool) string {
	text := s.String()
	switch {
	case !y.Allowed:
		text += " is refused"
	case unseenLock && s.IP == "":
		text += " is locked at the addresses below, and may log in from others"
	case unseenLock:
		text += " is locked for the users below, and others may log in from there"
	default:
		text += " may log in"
	}
	if y.Lane != "" {
		text += ", in the " + printable(string(y.Lane)) + " lane"
	}
	if y.Allowed && y.Remaining != nil {
		text += fmt.Sprint(". Failures left: ", *y.Remaining)
	}
	return text + ".\n"
}

func (y Why) cause(now time.Time, offer Commands) (text string) {
	switch {
	case y.Allowed && slices.ContainsFunc(y.Entries, func(e api.Entry) bool { return e.Locked && e.DryRun }):
		return "The locks of a dry run, below, refuse nobody yet.\n"
	case y.Allowed:
		return ""
	case y.Reason == slowdoor.ReasonBlocked && len(y.Blocks) > 0:
		for _, b := range y.Blocks {
			text += fmt.Sprintf("There is a block on %s. %s\n", TargetText(b.Target), endsText(now, b.ExpiresIn))
			if b.User == "" {
				text += "To lift it: " + offer.Unblock(b.IP) + "\n"
			}
		}
		return text
	case y.Rule != "" && y.Reason != slowdoor.ReasonBusy:
		return y.lock(now)
	}
	return cmp.Or(otherReasons[y.Reason], printable(string(y.Reason))) + "\n"
}

func (y Why) lock(now time.Time) string {
	text := "Rule " + printable(y.Rule) + " has locked it"
	// A full store may have kept the lock and dropped its count.
	if i := slices.IndexFunc(y.Entries, func(e api.Entry) bool { return e.Scope == y.Rule && e.Locked }); i >= 0 {
		text += fmt.Sprintf(" after %d failures", y.Entries[i].Attempts)
	}
	text += ". " + endsText(now, y.RetryAfter) + "\n"
	if y.Reason == slowdoor.ReasonChallenge {
		text += "Meanwhile, solving a challenge buys an attempt.\n"
	}
	return text
}

// trustWouldHelp reports whether the lock is on the name, under a rule that does not apply
// to the user's known addresses.
func (y Why) trustWouldHelp() bool {
	forKnown := func(r summary.Rule) bool { return slices.Contains(r.Lanes, slowdoor.LaneKnown) }
	return slices.ContainsFunc(y.rules, forKnown) &&
		slices.ContainsFunc(y.rules, func(r summary.Rule) bool { return r.Name == y.Rule && r.By == slowdoor.ByUser && !forKnown(r) })
}

// ElsewhereText points to the locks at other guards.
func ElsewhereText(guards []string, whyAt func(guard string) string) (text string) {
	for _, name := range guards {
		text += "The guard " + printable(name) + " has a lock of its own. To see it: " + whyAt(name) + "\n"
	}
	return text
}

func endsText(now time.Time, left int64) string {
	return fmt.Sprintf("That ends in %s, at %s.", Span(left), now.Add(time.Duration(left)*time.Second).Format(time.DateTime+" MST"))
}

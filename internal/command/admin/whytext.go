package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/server/api"
)

// The refusals that no rule's lock explains.
var otherReasons = map[slowdoor.Reason]string{
	slowdoor.ReasonBlocked:     "The address is on the deny list. Take it off, and send the server SIGHUP.",
	slowdoor.ReasonFull:        "The store has no room for newcomers. Raise max_keys.",
	slowdoor.ReasonBusy:        "Attempts in flight hold all the places, until they are settled or lapse.",
	slowdoor.ReasonUnavailable: "The store is down.",
	slowdoor.ReasonChallenge:   "A signal is active, and solving a challenge buys an attempt.",
}

// An Offer returns the shell line for a command about a subject, for the user to copy.
type Offer func(command string, s Subject) string

// maxWhyRows keeps the verdict on screen when a botnet has tried the name.
const maxWhyRows = 20

// Text formats the answer for a terminal. The subject is as it was asked about.
func (y Why) Text(asked Subject, now time.Time, offer Offer) string {
	s := asked
	if s.Guard = y.check.Guard; s.User != "" {
		s.Realm, s.User = y.Account.Realm, cmp.Or(y.check.User, y.Account.Names[0])
	}
	// Given only a user or only an address, the guard's check skips the rules that count the
	// two together. Such a lock then shows only in the entries.
	unseenLock := (s.User == "" || s.IP == "") && slices.ContainsFunc(y.Entries, keepsOut)

	var out strings.Builder
	fmt.Fprint(&out, y.verdict(asked, s, unseenLock), y.cause(now), ElsewhereText(y.LockedElsewhere, s, offer), OthersText(y.Account, "why", asked, offer))
	if s.IP == "" {
		out.WriteString("That leaves out what counts by address. Add the user's address to see it.\n")
	}
	fmt.Fprint(&out, "\n", accountText(y.Account, now), entriesTable(y.Entries[:min(len(y.Entries), maxWhyRows)]))
	if len(y.Entries) > maxWhyRows {
		fmt.Fprintf(&out, "--json has %d more.\n", len(y.Entries)-maxWhyRows)
	}
	out.WriteString(y.remedies(s, unseenLock, offer))
	return strings.TrimRight(out.String(), "\n") + "\n"
}

func (y Why) verdict(asked, s Subject, unseenLock bool) string {
	text := asked.String()
	switch {
	case !y.Allowed:
		text += " is refused"
	case unseenLock && s.IP == "":
		text += " is locked at the addresses below, and may log in from others"
	case unseenLock:
		text += " is locked for the users below, and others may log in from there"
	case !y.Account.Known && slices.ContainsFunc(y.Account.Others, func(o api.Other) bool { return o.RefusedAt != "" && o.Realm != s.Realm }):
		return text + " is refused in a tenant.\n"
	default:
		text += " may log in"
	}
	if s.User != "" && s.User != y.Account.Names[0] {
		text += " under the name " + printable(s.User)
	}
	if s.Guard != asked.Guard {
		text += " at the guard " + printable(s.Guard)
	}
	if y.Lane != "" {
		text += ", in the " + printable(string(y.Lane)) + " lane"
	}
	if y.Allowed && y.Remaining != nil {
		text += fmt.Sprint(". Failures left: ", *y.Remaining)
	}
	return text + ".\n"
}

func (y Why) cause(now time.Time) (text string) {
	switch {
	case y.Allowed && slices.ContainsFunc(y.Entries, func(e api.Entry) bool { return e.Locked && e.DryRun }):
		return "The locks of a dry run, below, refuse nobody yet.\n"
	case y.Allowed:
		return ""
	case y.Reason == slowdoor.ReasonBlocked && len(y.Blocks) > 0:
		for _, b := range y.Blocks {
			text += fmt.Sprintf("There is a block on %s. %s\n", TargetText(b.Target), endsText(now, b.ExpiresIn))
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
		// The user may have had more: user_suspect, for one, counts only those from suspect addresses.
		failures := fmt.Sprint(y.Entries[i].Attempts, " failures")
		if y.Entries[i].Attempts == 1 {
			failures = "1 failure"
		}
		text += " after " + failures + " of the kind that this rule counts"
	}
	text += ". " + endsText(now, y.RetryAfter) + "\n"
	if y.Reason == slowdoor.ReasonChallenge {
		text += "Meanwhile, solving a challenge buys an attempt.\n"
	}
	return text
}

// remedies offers the commands that would help, those that let only the owner in first.
func (y Why) remedies(s Subject, unseenLock bool, offer Offer) (text string) {
	user := s
	user.IP = ""
	for _, remedy := range y.check.Remedies {
		switch remedy {
		case app.TrustAddress:
			text += "To let only this address in: " + offer("trust", s) + "\n"
		case app.SendLink:
			text += "To let only the owner's browser in, send a link to the account's own address: " + offer("unlock-link", user) + "\n"
		case app.Unblock:
			text += y.unblocking(s, offer)
		case app.Release:
		}
	}
	if text != "" && slices.Contains(y.check.Remedies, app.Release) {
		text += "A release would give any guessers a fresh budget too.\n"
	}
	if slices.Contains(y.check.Remedies, app.Release) || y.Allowed && unseenLock {
		text += "To release: " + offer("locks release", s) + "\n"
	}
	return text
}

func (y Why) unblocking(s Subject, offer Offer) (text string) {
	for _, b := range y.Blocks {
		if b.User == "" {
			text += "To lift it: " + offer("unblock", Subject{IP: b.IP}) + "\n"
		}
	}
	if slices.ContainsFunc(y.Blocks, func(b api.Block) bool { return b.User != "" }) {
		text += "To lift it: " + offer("unblock", Subject{Site: s.Site, Realm: s.Realm, User: s.User}) + "\n"
	}
	return text
}

// ElsewhereText points to the locks at other guards.
func ElsewhereText(guards []string, s Subject, offer Offer) (text string) {
	for _, s.Guard = range guards {
		text += "The guard " + printable(s.Guard) + " has a lock of its own. To see it: " + offer("why", s) + "\n"
	}
	return text
}

// OthersText points to the users who may have been meant, each with a command about them.
func OthersText(account api.Account, command string, asked Subject, offer Offer) (text string) {
	if command != "why" { // which has answered for that user already
		text = tenantText(account, command, asked, offer)
	}
	for _, other := range account.Others {
		s := asked
		s.Realm, s.User = other.Realm, other.User
		switch {
		case other.RefusedAt == "":
			text += "Did you mean " + printable(other.User) + ", who has logged in? Then: " + offer(command, s) + "\n"
		case other.Realm != account.Realm:
			s.Guard = other.RefusedAt
			text += "The tenant " + printable(other.Realm) + " has a user of that name, who is locked. To see it: " + offer("why", s) + "\n"
		default:
			s.Site, s.Guard = other.Site, other.RefusedAt
			text += "The site " + printable(other.Site) + " has a user of that name, who is locked. To see it: " + offer("why", s) + "\n"
		}
	}
	return text
}

func endsText(now time.Time, left int64) string {
	return fmt.Sprintf("That ends in %s, at %s.", Span(left), now.Add(time.Duration(left)*time.Second).Format(time.DateTime+" MST"))
}

// tenantText says how to name a tenant's user, if the subject was written as lists show one.
func tenantText(account api.Account, command string, s Subject, offer Offer) string {
	if account.Realm == s.Realm || len(account.Names) == 0 {
		return ""
	}
	s.Realm, s.User = account.Realm, account.Names[0]
	return "Did you mean " + printable(s.User) + " of the tenant " + printable(s.Realm) + "? Then: " + offer(command, s) + "\n"
}

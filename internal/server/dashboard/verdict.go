package dashboard

import (
	"cmp"
	"slices"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
)

// A verdict answers "can she log in?", over all of an account's names and guards.
type verdict struct {
	Tone     tone
	Headline string
	Blocks   []blockRow
	Refusals []refusal
	More     int // refusals that are not listed
	Notes    []string

	// For a login that is allowed.
	Lane      term
	Remaining int
}

// A refusal is one thing that keeps a login out.
type refusal struct {
	User, From name // empty if it holds for any
	Guard      string
	Why        string
	Rule, Lane term
	Ends       *moment
}

// maxRefusals keeps the remedies on screen when a botnet has tried the name.
const maxRefusals = 6

func (p *accountPage) addVerdict(places []place) {
	s, out := &p.standing, &p.Verdict
	out.Blocks = p.mergedBlocks()
	for _, c := range s.Refusals() {
		if !slices.Contains(c.Remedies, app.Unblock) { // the blocks say that once
			out.Refusals = append(out.Refusals, p.refusal(c))
		}
	}
	if len(s.Refusals()) == 0 {
		out.Refusals = p.partialRefusals(places)
	}
	if len(out.Refusals) > maxRefusals {
		out.Refusals, out.More = out.Refusals[:maxRefusals], len(out.Refusals)-maxRefusals
	}
	if out.Tone, out.Headline = p.headline(); out.Tone == good && len(s.Checks) > 0 {
		out.Lane, out.Remaining = laneTerm(s.Checks[0].Lane), s.Checks[0].Remaining
	}
	out.Notes = p.notes()
}

// mergedBlocks shows the blocks on an account's names as one, since they are lifted together.
func (p *accountPage) mergedBlocks() []blockRow {
	var onAddresses, onNames []app.Block
	var names []string
	for _, b := range p.standing.Blocks {
		if b.User == "" {
			onAddresses = append(onAddresses, b)
		} else {
			onNames, names = append(onNames, b), append(names, b.User)
		}
	}
	if len(onNames) == 0 {
		return p.blockRows(onAddresses)
	}
	longest := slices.MaxFunc(onNames, func(a, b app.Block) int { return cmp.Compare(a.Left, b.Left) })
	rows := p.blockRows(append([]app.Block{longest}, onAddresses...))
	rows[0].Who = name{Text: allNames(p.Who.Realm, names)}
	return rows
}

func (p *accountPage) headline() (tone, string) {
	s, from := &p.standing, ""
	if p.Who.User != "" && p.Who.IP != "" {
		from = " from " + p.Who.IP
	}
	var guards, elsewhere []string
	onlyChallenges := true
	for _, c := range s.Refusals() {
		if onlyChallenges = onlyChallenges && c.Reason == slowdoor.ReasonChallenge && c.Rule == ""; !slices.Contains(guards, c.Guard) {
			guards = append(guards, c.Guard)
		}
	}
	for _, o := range s.Others {
		switch {
		case o.RefusedAt == "":
		case o.Realm != s.Realm:
			elsewhere = append(elsewhere, "in the tenant "+visible(o.Realm))
		default:
			elsewhere = append(elsewhere, "on the site "+o.Site)
		}
	}
	switch {
	case len(guards) > 0 && len(s.Blocks) > 0:
		return bad, "Refused" + from + " by a block"
	case len(guards) > 0 && onlyChallenges:
		return warning, "Has to solve a challenge" + from
	case len(guards) == 1:
		return bad, "Refused" + from + atGuard(p.guardNamed(guards[0]))
	case len(guards) > 1:
		return bad, "Refused" + from + " at the guards " + listed(guards)
	case len(p.Verdict.Refusals) > 0 && p.Who.User == "":
		return warning, "Locked only for some users"
	case len(p.Verdict.Refusals) > 0:
		return warning, "Locked only at some addresses"
	case len(elsewhere) > 0:
		return warning, "A user of this name is refused " + listed(elsewhere)
	case len(s.Checks) == 0:
		return warning, "No guard can tell without both a user and an address"
	case p.Who.User != "" && !s.Known:
		return good, "Nothing refuses this name" + from
	}
	return good, "Allowed" + from
}

// partialRefusals returns what the standing's checks cannot see. Given only a user or only an
// address, they skip the rules that count by the other.
func (p *accountPage) partialRefusals(places []place) (refusals []refusal) {
	if p.Who.User != "" && p.Who.IP != "" {
		return nil
	}
	for _, at := range places {
		if !at.Allowed && !p.isLockedAt(at) {
			r := p.refusal(at.Check)
			r.From = p.searchName(at.ip.String())
			refusals = append(refusals, r)
		}
	}
	for _, e := range p.standing.Entries {
		if keepsOut(e) {
			row := p.entryRow(p.guardNamed(e.Guard), e.Entry)
			row.User.Block = ""
			refusals = append(refusals, refusal{User: row.User, From: row.Where, Guard: p.unlessMain(e.Guard), Why: tooMany[e.By], Rule: row.Term, Ends: &row.Ends})
		}
	}
	return refusals
}

// isLockedAt reports whether one of the standing's entries explains a place's refusal.
func (p *accountPage) isLockedAt(at place) bool {
	return slices.ContainsFunc(p.standing.Entries, func(e app.Entry) bool {
		return keepsOut(e) && e.Guard == at.Guard && e.Rule == at.Rule && e.Network.Contains(at.ip)
	})
}

// keepsOut reports whether an entry refuses the right secret.
func keepsOut(e app.Entry) bool { return e.Locked && !e.DryRun && e.Rule != slowdoor.RuleRepeat }

var (
	reasons = map[slowdoor.Reason]string{
		slowdoor.ReasonBlocked:     "The login is blocked, or on a deny list in the settings.",
		slowdoor.ReasonFull:        "The store has no room for newcomers. Raise max_keys.",
		slowdoor.ReasonBusy:        "Attempts in flight hold all the places, until they are settled or lapse.",
		slowdoor.ReasonUnavailable: "The store is down.",
		slowdoor.ReasonChallenge:   "A signal is active, and solving a challenge buys an attempt.",
	}
	tooMany = map[slowdoor.By]string{
		slowdoor.ByUser:   "Too many failures on this name.",
		slowdoor.ByUserIP: "Too many failures on this name from this address.",
		slowdoor.ByIP:     "Too many failures from this address.",
		slowdoor.BySubnet: "Too many failures from this subnet.",
		slowdoor.ByDevice: "Too many failures from this device.",
	}
)

func (p *accountPage) refusal(c app.Check) refusal {
	g := p.guardNamed(c.Guard)
	r := refusal{Guard: p.unlessMain(c.Guard), Why: reasons[c.Reason], Lane: laneTerm(c.Lane)}
	if c.User != "" {
		r.User = name{Text: withRealm(p.Who.Realm, c.User)}
	}
	if rule := g.Settings.Policy.Rule(c.Rule); rule != nil && c.Reason != slowdoor.ReasonBusy {
		r.Why, r.Rule, r.Ends = tooMany[rule.By], ruleTerm(g, c.Rule), new(p.after(c.RetryAfter))
		if c.Reason == slowdoor.ReasonChallenge {
			r.Why += " Solving a challenge buys an attempt."
		}
	}
	return r
}

// notes returns what else the operator has to know to read the verdict rightly.
func (p *accountPage) notes() (notes []string) {
	s, refusals := &p.standing, p.standing.Refusals()
	has := func(test func(app.Entry) bool) bool { return slices.ContainsFunc(s.Entries, test) }
	getsPast := func(c app.Check) bool { return slices.Contains(c.Remedies, app.SendLink) }
	switch {
	case len(refusals) > 0 && slices.ContainsFunc(p.Trust, trustRow.isGood) && !slices.ContainsFunc(refusals, func(c app.Check) bool { return !getsPast(c) }):
		notes = append(notes, "The known devices and addresses below still get in, unless they are marked.")
	case len(refusals) == 0 && p.Who.User != "" && p.Who.IP != "" && has(func(e app.Entry) bool { return keepsOut(e) && e.By == slowdoor.ByUser }):
		notes = append(notes, "Strangers at other addresses are still locked out.")
	}
	if has(func(e app.Entry) bool { return e.Locked && e.DryRun }) {
		notes = append(notes, "The locks of a dry run, below, refuse nobody yet.")
	}
	if p.Who.User != "" && !s.Known && len(s.Alike) == 0 {
		notes = append(notes, "No login under this name is remembered"+onSite(p.SiteName)+".")
	}
	return notes
}

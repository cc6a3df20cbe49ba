package dashboard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
)

// A term is the name of a rule or a lane. It is shown as a button that opens its definition.
type term struct{ ID, Text string }

type definition struct {
	term
	Kind, Meaning string
}

func laneTerm(lane slowdoor.Lane) term { return term{"lane." + string(lane), string(lane)} }

// ruleTerm has no ID for a rule that the guard has lost, which history may still name.
func ruleTerm(g *app.Guard, rule string) term {
	if !slices.Contains(ruleNames(g), rule) {
		return term{Text: rule}
	}
	return term{"rule." + g.Settings.Name + "." + rule, rule}
}

func ruleNames(g *app.Guard) (names []string) {
	for _, r := range g.Settings.Policy.Rules {
		names = append(names, r.Name)
	}
	if g.Settings.Policy.ForgiveRepeats {
		names = append(names, slowdoor.RuleRepeat)
	}
	return names
}

// Glossary defines every lane, and every rule of the site's guards.
func (v *visit) Glossary() (all []definition) {
	for _, l := range laneMeanings {
		all = append(all, definition{laneTerm(l.lane), "The lane", l.meaning})
	}
	for _, guard := range v.guard.Site.GuardNames() {
		g := v.guard.Site.Guards[guard]
		for _, rule := range ruleNames(g) {
			meaning := repeatMeaning
			if r := g.Settings.Policy.Rule(rule); r != nil {
				meaning = ruleMeaning(r)
			}
			all = append(all, definition{ruleTerm(g, rule), "The rule", meaning})
		}
	}
	return all
}

var laneMeanings = []struct {
	lane    slowdoor.Lane
	meaning string
}{
	{slowdoor.LaneDevice, "For a browser or program that has logged in to this account before, and holds its token. Strangers' failures do not count against it."},
	{slowdoor.LaneKnown, "For an address from which this account has lately logged in. Strangers' failures do not count against it."},
	{slowdoor.LaneChallenged, "For a stranger who would have been refused, and has solved a challenge. It has a small budget of its own."},
	{slowdoor.LaneSuspect, "For a stranger who has failed too often. It has a smaller budget, so that some is left for an owner on a new device."},
	{slowdoor.LaneStranger, "For everyone with no known device or address: guessers, and also the owner on a new device in a new place."},
}

const repeatMeaning = "Remembers wrong secrets, so that a phone with an old password counts only once. " +
	"After too many repeats it refuses those for a while. It never refuses another secret."

var countedBy = map[slowdoor.By]string{
	slowdoor.ByUser:   "on one name, from anywhere",
	slowdoor.ByUserIP: "on one name from one address",
	slowdoor.ByIP:     "from one address, on any name",
	slowdoor.BySubnet: "from one subnet, on any name",
	slowdoor.ByDevice: "from one known device",
}

// ruleMeaning describes a rule by its fields, and never by its name, which anyone can reuse.
func ruleMeaning(r *slowdoor.Rule) string {
	var lanes []string
	for _, lane := range r.Lanes {
		lanes = append(lanes, string(lane))
	}
	where := "in the " + listed(lanes) + " lanes"
	if len(lanes) == 1 {
		where = strings.TrimSuffix(where, "s")
	}
	effect := "refuses further attempts"
	if r.Demote {
		effect = "sends further attempts to their next lane"
	}

	text := fmt.Sprintf("Counts failures %s, %s. ", countedBy[r.By], where)
	if r.MaxFailures > 0 {
		text += fmt.Sprintf("After %s in %s it %s for %s", number(r.MaxFailures), exactly(r.Window), effect, exactly(r.Lock))
		if r.MaxLock > r.Lock {
			text += ", and twice as long each time, up to " + exactly(r.MaxLock)
		}
	} else {
		text += fmt.Sprintf("It forgives one every %s. At %s it %s for %s", strings.TrimPrefix(exactly(r.Drain), "1 "), number(r.Free), effect, exactly(r.Wait))
		if r.Drain > r.Wait {
			text += ", and twice as long for each further failure, up to " + exactly(r.Drain)
		}
	}
	if text += "."; r.ClearedBySuccess {
		text += " A success clears the count."
	}
	if r.DryRun {
		text += " It is in a dry run, so it only reports this."
	}
	return text
}

package dashboard

import (
	"errors"
	"strings"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
)

// maxRows bounds a table of entries.
const maxRows = 100

// An entryTable is some entries, ready to be shown.
type entryTable struct {
	Rows []entryRow
	More bool
}

type entryRow struct {
	slowdoor.Entry
	User, Where name // either is empty if the rule does not count by it
	Term        term
	Guard       string // if the table has those of several
	Ends        moment
	Release     button
}

func (v *visit) entryRow(g *app.Guard, e slowdoor.Entry) entryRow {
	row, at := entryRow{Entry: e, Term: ruleTerm(g, e.Rule), Ends: v.after(e.Wait)}, v.at(g.Site.Name, g.Settings.Name)
	var words []string
	if e.Label != "" {
		row.User, words = at.labelName(e.Label), []string{visible(e.Label)}
	}
	switch {
	case e.By == slowdoor.ByUser:
	case e.By == slowdoor.ByDevice:
		row.Where.Text = "device " + e.Device
	case e.Network.IsValid():
		row.Where = at.networkName(e.Network)
	default:
		row.Where.Text = strings.TrimPrefix(e.Identifier, e.Label+"|")
	}
	if row.Where.Text != "" {
		words = append(words, row.Where.Text)
	}
	s := subject{Site: g.Site.Name, Guard: g.Settings.Name, Entry: e.ID, Row: strings.Join(words, " at "), Rule: e.Rule}
	row.Release = button{Do: "release-entry", Label: "Release", Spoken: "Release " + s.Row + " from the rule " + s.Rule, Subject: s}
	return row
}

func (v *visit) releaseEntry(s subject) (answer, error) {
	g, err := v.state.Guard(s.Site, s.Guard)
	if err != nil {
		return answer{}, err
	}
	err = g.ReleaseEntry(v.r.Context(), s.Entry)
	if errors.Is(err, slowdoor.ErrNotFound) {
		return unchanged("The rule " + s.Rule + " no longer held anything against " + s.Row + "."), nil
	}
	return changed("Released " + s.Row + " from the rule " + s.Rule + atGuard(g) + onSite(g.Site.Name) + "."), err
}

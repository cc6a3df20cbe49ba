package dashboard

import (
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
)

type blocksPage struct {
	*visit
	Rows    []blockRow
	Failure string
}

type blockRow struct {
	Who  name
	Site string // the users that a blocked user is one of
	Ends moment
	Lift button
}

func (v *visit) blocks() any {
	list, err := v.guard.Blocks(v.r.Context(), slowdoor.Login{})
	p := blocksPage{visit: v, Rows: v.blockRows(list)}
	if err != nil {
		p.Failure = v.explain(err)
	}
	return p
}

func (v *visit) blockRows(blocks []app.Block) (rows []blockRow) {
	for _, b := range blocks {
		s := v.targetSubject(b.Target)
		row := blockRow{
			Who: v.searchName(s.IP), Site: b.Users, Ends: v.after(b.Left),
			Lift: button{Do: "lift", Label: "Lift", Spoken: "Lift the block on " + s.String(), Subject: s},
		}
		if b.User != "" {
			row.Who = v.at(s.Site, mainGuard).userName(b.Realm, b.User)
		} else if row.Who.Block == "" { // a range, which no other page knows of
			row.Who.Link = ""
		}
		row.Who.Block = ""
		rows = append(rows, row)
	}
	return rows
}

// targetSubject names a block's target in a form.
func (v *visit) targetSubject(t app.Target) subject {
	s := subject{Site: t.Users, Realm: t.Realm, User: t.User, IP: t.IP()}
	if t.User != "" && t.Users == "" && v.state.Top().Users != "" {
		s.Site = config.DefaultUsers // no site would mean the top level's
	}
	return s
}

// targetsText names an address, or the names of an account, for a sentence.
func targetsText(targets []app.Target) string {
	var words []string
	for _, t := range targets {
		words = append(words, subject{Realm: t.Realm, User: t.User, IP: t.IP()}.String())
	}
	return listed(words) + onSite(targets[0].Users)
}

func (v *visit) block(s subject) (answer, error) {
	target, err := v.state.ParseTarget(s.Site, s.Realm, s.User, s.IP)
	if err != nil {
		return answer{}, err
	}
	length, err := time.ParseDuration(v.r.PostFormValue("for"))
	if err != nil || length < time.Second || length > app.LongestBlock {
		return answer{}, &app.Mistake{Text: "A block lasts between a second and " + exactly(app.LongestBlock) + "."}
	}
	blocked, err := v.app.Block(v.r.Context(), target, length)
	if err != nil {
		return answer{}, err
	}
	return changed("Blocked " + targetsText(blocked) + " for " + exactly(length) + "."), nil
}

func (v *visit) lift(s subject) (answer, error) {
	target, err := v.state.TargetToLift(s.Site, s.Realm, s.User, s.IP)
	if err != nil {
		return answer{}, err
	}
	lifted, err := v.app.Unblock(v.r.Context(), target)
	if len(lifted) == 0 {
		return unchanged("There was no longer a block on " + s.String() + "."), err
	}
	return changed("Lifted the block on " + targetsText(lifted) + "."), err
}

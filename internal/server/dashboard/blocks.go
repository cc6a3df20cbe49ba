package dashboard

import (
	"net/url"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/gate"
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

	// The target, as a query string. A form's field would not keep every byte of a name.
	Target string
}

func (v *visit) blocks() any {
	p := blocksPage{visit: v}
	list, err := v.guard.Blocks(v.r.Context(), slowdoor.Login{})
	if err != nil {
		p.Failure = v.explain(err)
	}
	for _, b := range list {
		row := blockRow{
			Who: name{Text: b.IP()}, Site: b.Users, Ends: v.after(b.Left),
			Target: url.Values{"site": {b.Users}, "realm": {b.Realm}, "user": {b.User}, "ip": {b.IP()}}.Encode(),
		}
		if b.User != "" {
			row.Who = v.at(b.Users, gate.DefaultGuard).userName(b.Realm, b.User)
		}
		p.Rows = append(p.Rows, row)
	}
	return p
}

func (v *visit) lift() (string, error) {
	fields, _ := url.ParseQuery(v.r.PostFormValue("target")) // a bad one names no target
	target, err := v.state.TargetToLift(fields.Get("site"), fields.Get("realm"), fields.Get("user"), fields.Get("ip"))
	if err != nil {
		return "", err
	}
	if lifted, err := v.app.Unblock(v.r.Context(), target); len(lifted) == 0 {
		return "That block had already ended.", err
	}
	return "The block is lifted.", nil
}

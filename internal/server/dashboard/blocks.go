package dashboard

import (
	"net/url"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/server/api"
	"github.com/slowdoor/slowdoor/internal/server/blocks"
)

type blocksPage struct {
	*visit
	Rows    []blockRow
	Failure string
}

type blockRow struct {
	Who  name
	Ends moment

	// The target, as a query string. A form's field would not keep every byte of a name.
	Target string
}

func (v *visit) blocks() any {
	p := blocksPage{visit: v}
	list, err := v.opts.Blocks.List(v.r.Context())
	if err != nil {
		p.Failure = v.explain(err)
	}
	for _, b := range list {
		row := blockRow{
			Who: name{Text: b.IP()}, Ends: v.after(b.Left),
			Target: url.Values{"realm": {b.Realm}, "user": {b.User}, "ip": {b.IP()}}.Encode(),
		}
		if b.User != "" {
			row.Who = v.userName(b.Realm, b.User)
		}
		p.Rows = append(p.Rows, row)
	}
	return p
}

func (v *visit) lifter() api.Lifter { return api.Lifter{Blocks: v.opts.Blocks, Log: v.opts.Log} }

func (v *visit) lift() (string, error) {
	fields, _ := url.ParseQuery(v.r.PostFormValue("target")) // a bad one names no block
	target, isAddress := blocks.Addresses(fields.Get("ip"))
	if !isAddress {
		target = blocks.Target{Realm: fields.Get("realm"), User: fields.Get("user")}
	}
	n, err := v.lifter().Lift(v.r.Context(), target)
	if n == 0 {
		return "That block had already ended.", err
	}
	return "The block is lifted.", err
}

func (v *visit) isBlocked(who slowdoor.Login) bool {
	return v.opts.Blocks.Wait(blocks.LoginAt(&v.cfg, who)) > 0
}

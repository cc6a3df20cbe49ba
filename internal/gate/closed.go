package gate

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/web"
	"github.com/slowdoor/slowdoor/internal/wording"
)

// A Closed is a door that cannot be counted, and so lets nobody in.
type Closed struct {
	Name    string // by which the setting open names it; may be empty
	Match   []route.Pattern
	When    []credential.Condition
	Message string
	Drill   Drill
}

func (c *Closed) explanation(say *wording.Language) string {
	text := cmp.Or(c.Message, say.Text("closed.text"))
	if c.Name == "" {
		return text + " " + say.Text("closed.remove")
	}
	return text + " " + say.Text("closed.open", "name", c.Name)
}

// matchClosed returns the closed doors on a request's route, or on one that it asks to be taken for.
func (g *Gate) matchClosed(r *http.Request, path route.Path) (closed []*Closed) {
	for i := range g.site.Closed {
		c := &g.site.Closed[i]
		hasPath := slices.ContainsFunc(c.Match, func(p route.Pattern) bool { return p.HasPath(path) })
		if hasPath && (route.Any(c.Match, r.Method, path) || credential.NewRequest(r).OverridesMethod()) {
			closed = append(closed, c)
		}
	}
	return closed
}

// passesClosed reports whether a request is clear of the closed doors on its
// route, and otherwise answers it. One that might meet a door's conditions is not.
func (x *Exchange) passesClosed(request *credential.Request, closed []*Closed) bool {
	dryRun := x.gate.site.DryRun
	for _, c := range closed {
		say := web.LanguageOf(x.Request)
		report := func() {
			x.gate.opts.Log.Info("route_closed", "route", c.Match[0].String(), "ip", x.Client.IP, "dry_run", dryRun)
		}
		cutoff := func(*credential.Error) (cut bool) {
			if report(); !dryRun {
				x.rejection.CompareAndSwap(nil, &credential.Error{Status: http.StatusForbidden, Detail: c.explanation(say)})
			}
			return !dryRun
		}
		fields := credential.Fields{When: c.When}
		if meets, err := request.Meets(fields); !meets && (err == nil || request.Exclude(fields, cutoff)) {
			continue
		}
		if report(); !dryRun {
			page := web.Page{Title: say.Text("closed.title"), Text: []string{c.explanation(say)}}
			page.WithLinks(x.Request).Answer(x.w, x.Request, http.StatusForbidden)
			return false
		}
	}
	return true
}

package config

import (
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/netlist"
)

// This file reads the settings when and except of a limit.

func (r *reader) limitConditions(n *node) []credential.Condition {
	conditions := r.conditions(n)
	if len(conditions) == 0 {
		r.fail(n, `write such as when: {"query:q": .}, or remove it`, "has no condition")
	}
	for i, c := range conditions {
		if (credential.Fields{User: c.Source}).BodyKind() != "" {
			r.fail(n.items[i], "test header:NAME, query:NAME, session:COOKIE or basic", "is in the body, which a limit does not read")
		}
	}
	return conditions
}

// exceptions reads routes, and clients in the forms that allow takes.
func (r *reader) exceptions(n *node) (e gate.Exceptions) {
	clients := &node{kind: list}
	e.Written = each(r, func(item *node) string {
		if file := item.get("file"); file != nil {
			clients.items = append(clients.items, item)
			return "the addresses in " + file.text
		}
		if item.kind == mapping {
			r.fail(item, `write a route, an address, a network or {file: PATH}; for a header, use when: {"header:NAME": {not: ...}}`, "is not an exception")
		}
		text := r.text(item)
		if first, _, _ := strings.Cut(strings.ReplaceAll(text, ",", " "), " "); netlist.MeantAsAddress(first) {
			clients.items = append(clients.items, item)
		} else {
			e.Routes = append(e.Routes, r.exceptedRoute(item))
		}
		return text
	})(n)
	if clients.items != nil {
		e.Networks = r.netList(clients, netlist.Allow)
	}
	return e
}

// exceptedRoute differs from [reader.routeInSite] in that a route which starts with the
// site's path is only a whole one. To stand for both would except more than was written.
func (r *reader) exceptedRoute(n *node) gate.ExceptedRoute {
	p := r.pattern(n)
	if p.IsEverything() {
		r.fail(n, "the path / is every path; name a method, or a longer path", "leaves out every request")
	}
	if _, isWhole := p.Below(r.sitePath); isWhole && !r.isPresets(n) {
		return gate.ExceptedRoute{Pattern: p}
	}
	return gate.ExceptedRoute{Pattern: p, SitePath: r.sitePath}
}

// scopesOf returns a limit's scopes, even if it has none because it counts all on its routes.
func scopesOf(l gate.Limit) []gate.Scope {
	if l.Scopes == nil && l.Match != nil {
		return []gate.Scope{{Match: l.Match}}
	}
	return l.Scopes
}

package config

import (
	"slices"

	"github.com/slowdoor/slowdoor/internal/gate"
)

// closed reads the file's closed routes, and those of the app's that open does not name.
func (r *reader) closed(own, app, open *node) (closed []gate.Closed) {
	for _, list := range []*node{own, app} {
		if list != nil && list.kind != empty {
			closed = append(closed, each(r, r.closedRoute)(list)...)
		}
	}
	if open == nil {
		return closed
	}
	var names []string
	for _, c := range closed {
		if c.Name != "" {
			names = append(names, c.Name)
		}
	}
	if names == nil {
		r.fail(open, "remove it", "nothing with a name is closed")
		return nil
	}
	opened := each(r, r.oneOf(names...))(open)
	return slices.DeleteFunc(closed, func(c gate.Closed) bool { return slices.Contains(opened, c.Name) })
}

// closedRoute reads a route, or a section with a match.
func (r *reader) closedRoute(n *node) (c gate.Closed) {
	if n.kind != mapping {
		return gate.Closed{Match: r.routes(n)}
	}
	r.section(n, fields{
		"name":    into(&c.Name, r.word),
		"match":   into(&c.Match, r.routes),
		"when":    into(&c.When, r.conditions),
		"message": into(&c.Message, r.text),
		"drill":   into(&c.Drill, r.drill),
	})
	if len(c.Match) == 0 {
		r.fail(n, "add a method and a path, such as match: POST /graphql", "has no match")
	}
	return c
}

// signedCookies reads the file's patterns for cookies to sign, and the app's.
func (r *reader) signedCookies(lists ...*node) (patterns []string) {
	for _, list := range lists {
		if list != nil && list.kind != empty {
			patterns = append(patterns, each(r, r.text)(list)...)
		}
	}
	return patterns
}

package config

import (
	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/route"
)

// ForwardAuth says where the forward-auth endpoint applies address locks.
type ForwardAuth struct {
	Guards []string
	Locks  []route.Pattern
}

func (r *reader) forwardAuth(n *node, guards map[string]slowdoor.Config) ForwardAuth {
	everywhere := r.pattern(&node{kind: scalar, text: "* /"})
	f := ForwardAuth{Guards: []string{DefaultGuard}, Locks: []route.Pattern{everywhere}}
	r.section(n, fields{
		"guards": into(&f.Guards, each(r, func(n *node) string { return r.guardName(n, guards) })),
		"locks": func(n *node) {
			if f.Locks = nil; !isOff(n) {
				f.Locks = each(r, r.pattern)(n)
			}
		},
	})
	return f
}

package config

import (
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/route"
)

// ForwardAuth says how the forward-auth endpoint finds the client, and where
// it applies address locks.
type ForwardAuth struct {
	ClientIP clientip.Config
	Guards   []string
	Locks    []route.Pattern
}

func (r *reader) forwardAuth(n *node, cfg *Config) ForwardAuth {
	everywhere := r.pattern(&node{kind: scalar, text: "* /"})
	f := ForwardAuth{Guards: []string{DefaultGuard}, Locks: []route.Pattern{everywhere}}
	// The header is the one that all front proxies set on their question. The
	// caller's token shows that it is a proxy, so one alone needs no set-up.
	f.ClientIP = clientip.Config{TrustedProxies: cfg.ClientIP.TrustedProxies, Hops: max(1, cfg.ClientIP.Hops)}
	r.section(n, fields{
		"guards": into(&f.Guards, each(r, func(n *node) string { return r.guardName(n, cfg.Guards) })),
		"locks": func(n *node) {
			if f.Locks = nil; !isOff(n) {
				f.Locks = each(r, r.pattern)(n)
			}
		},
	})
	return f
}

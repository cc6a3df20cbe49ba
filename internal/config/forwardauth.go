package config

import (
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

func (r *reader) forwardAuth(n *node, cfg *Config) {
	// The header is the one that all front proxies set on their question. The
	// caller's token shows that it is a proxy, so one alone needs no set-up.
	cfg.ForwardAuthIP = clientip.Config{TrustedProxies: cfg.ClientIP.TrustedProxies, Hops: max(1, cfg.ClientIP.Hops)}

	f := &cfg.ForwardAuth
	everywhere := r.pattern(&node{kind: scalar, text: "* /"})
	f.Guards, f.Locks = []string{gate.DefaultGuard}, []route.Pattern{everywhere}
	r.section(n, fields{
		"guards": into(&f.Guards, each(r, func(n *node) string { return r.guardName(n, cfg.Guards) })),
		"locks": func(n *node) {
			if f.Locks = nil; !isOff(n) {
				f.Locks = each(r, r.pattern)(n)
			}
		},
	})
}

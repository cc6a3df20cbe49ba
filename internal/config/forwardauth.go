package config

import (
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

func (r *reader) forwardAuth(d *draft, cfg *Config) {
	// The header is the one that all front proxies set on their question. The
	// caller's token shows that it is a proxy, so one alone needs no set-up.
	cfg.ForwardAuthIP = clientip.Config{TrustedProxies: cfg.ClientIP.TrustedProxies, Hops: max(1, cfg.ClientIP.Hops), TrustUnixSockets: true}

	f := &d.ForwardAuth
	everywhere := r.pattern(&node{kind: scalar, text: "* /"})
	f.Guards, f.Locks = []string{gate.DefaultGuard}, []route.Pattern{everywhere}
	if d.top != nil {
		f.Locks = d.top.ForwardAuth.Locks
	}
	r.section(d.own.get("forward_auth"), fields{
		"guards": into(&f.Guards, each(r, func(n *node) string { return r.guardName(n, d.Guards) })),
		"locks": func(n *node) {
			if f.Locks = nil; !isOff(n) {
				f.Locks = r.routes(n)
			}
		},
	})
}

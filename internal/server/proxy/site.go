package proxy

import (
	"net/http"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// A site is where a request goes.
type site struct {
	Gate     *gate.Gate
	Upstream *config.Upstream
}

// findSite returns a request's site, and the request as that site's gate takes it.
// If there is no site, it answers the client and returns nil.
func (p *Proxy) findSite(_ http.ResponseWriter, r *http.Request) (*site, *http.Request) {
	state := p.app.Current()
	return &site{state.Gate, state.Config.Upstream}, r
}

// describe tells the app, in a request that is about to go to it, which site that is for.
func (*site) describe(*http.Request) {}

package proxy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Verify says how to ask the app about a request's credentials before it is
// forwarded. The request's own answer may come only after a long upload, may be
// the same for a wrong password and a missing right, and may not be about the
// named user at all.
type Verify struct {
	Target *url.URL // a path that answers 401 to wrong credentials, and 200 to right ones

	// User is where that answer may name the user, as paths in its JSON. If it
	// is set, a 200 that names someone else earns nothing.
	User []string
}

// verify settles a claim by asking the app, and reports whether the request goes on.
func (p *Proxy) verify(w http.ResponseWriter, r *http.Request, c *claim) (goesOn bool) {
	p.logins.RLock()
	defer p.logins.RUnlock()

	a, err := p.begin(r, c)
	if err != nil {
		if !c.DryRun {
			a.refuse(w, r, err)
		}
		return c.DryRun
	}
	// A guess that is neither relayed nor forwarded tells the client nothing.
	defer a.settle(neutral)
	id := sha256.Sum256(fmt.Appendf(nil, "%p %v %q %q", c.door, a.login.IP, c.user, c.secret))
	if p.verified.has(id) {
		return true
	}

	ctx, cancel := context.WithTimeoutCause(a.ctx, c.guard.LapseAfter()-lapseMargin, errNoAnswer)
	defer cancel()
	defer context.AfterFunc(p.stopping, cancel)()
	resp, err := p.ask(r.WithContext(ctx), c)
	if err != nil {
		if !c.DryRun {
			p.upstreamFailed(w, r.WithContext(ctx), err)
		}
		return c.DryRun
	}

	v := c.verdictOn(resp.status, resp.body)
	if resp.status != http.StatusForbidden { // as a token with few rights gets every time
		a.heard(v)
	}
	a.settle(v) // a token would go to programs that keep no cookies, so none is set
	if v == success {
		p.verified.add(id)
	}
	goesOn = c.DryRun || v != failure && !MeansDown(resp.status)
	if !goesOn {
		web.PauseUntil(r.Context(), a.earliest)
		w.Header()["Www-Authenticate"] = resp.header["Www-Authenticate"]
		web.WriteHeader(w, resp.status, resp.header.Get("Content-Type"))
		_, _ = w.Write(resp.body) // fails only if the client has left
	}
	return goesOn
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// ask sends the app a request with nothing of the client's but its credentials.
func (p *Proxy) ask(r *http.Request, c *claim) (answer, error) {
	in := r.WithContext(r.Context())
	in.URL = c.Verify.Target
	out := (&http.Request{Method: http.MethodGet, URL: new(*in.URL), Host: r.Host, Header: http.Header{}}).WithContext(r.Context())
	out.Header.Set("User-Agent", "slowdoor")
	for _, name := range c.Fields.Headers() {
		out.Header[name] = r.Header[name]
	}
	p.rewrite(&httputil.ProxyRequest{In: in, Out: out})

	resp, err := p.transport.RoundTrip(out)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxInspected))
	return answer{resp.StatusCode, resp.Header, body}, err
}

func (c *claim) verdictOn(status int, body []byte) verdict {
	isUser := func(path string) bool {
		named := credential.JSONField(body, path)
		return named == c.user || c.IgnoreCase && ident.LowerASCII(named) == ident.LowerASCII(c.user)
	}
	switch {
	case status == http.StatusUnauthorized:
		return failure
	case status == http.StatusOK && (len(c.Verify.User) == 0 || slices.ContainsFunc(c.Verify.User, isUser)):
		return success
	default:
		return neutral
	}
}

const (
	recentLife = 10 * time.Second
	maxRecent  = 10_000
)

// recent holds the credentials that were right a moment ago, so that a burst
// such as a clone costs the app one further password check and not three. They
// still have to pass the guard, and they earn nothing anew.
type recent struct {
	mu  sync.Mutex
	ids map[[sha256.Size]byte]bool
}

func (r *recent) has(id [sha256.Size]byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ids[id]
}

func (r *recent) add(id [sha256.Size]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ids == nil {
		r.ids = map[[sha256.Size]byte]bool{}
		time.AfterFunc(recentLife, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.ids = nil
		})
	}
	if len(r.ids) < maxRecent {
		r.ids[id] = true
	}
}

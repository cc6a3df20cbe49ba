// Package proxy forwards requests to an app that cannot be changed, and streams
// its answers back. The gate decides which requests go, and what the answers mean.
package proxy

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/share"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Proxy is the handler in front of the app.
type Proxy struct {
	app      *app.App
	buffers  buffers
	errorLog *log.Logger
	pools    pools
}

// New returns the proxy to whichever upstreams the settings name at the time.
func New(a *app.App) *Proxy { return &Proxy{app: a, errorLog: logs.HTTP(a.Log)} }

// Close closes the idle connections to the apps.
func (p *Proxy) Close() { p.pools.closeIdle() }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if web.IsGRPC(r) {
		call := &grpcWriter{ResponseWriter: w}
		defer call.finish()
		w = call
	}
	site, r := p.findSite(w, r)
	if site == nil {
		return
	}
	x := site.Gate.Begin(w, r, func(x *gate.Exchange, question *http.Request) (*http.Response, error) {
		direct(question, site, x)
		// A question has a password in it too, which an HTTP/2 pool might send many times.
		return p.transportFor(x, site.Upstream, site.Upstream.MaySpeakHTTP2()).RoundTrip(question)
	})
	if x != nil {
		defer x.Close()
		p.forward(w, x, site)
	}
}

func (p *Proxy) forward(w http.ResponseWriter, x *gate.Exchange, site *site) {
	p.pools.beginRequest()
	defer p.pools.endRequest()
	r := x.Request
	var upload *web.Upload // nil without a body
	if r.ContentLength != 0 {
		upload = web.NewUpload(w, r)
		defer upload.Detach()
		r = r.WithContext(r.Context())
		r.Body = upload
	}
	var relay *relayedBody // nil unless a body may go over HTTP/2
	if upload != nil && site.Upstream.MaySpeakHTTP2() {
		relay = newRelayedBody(r.Context(), upload)
		defer relay.Close()
	}

	rp := httputil.ReverseProxy{Transport: p.transportFor(x, site.Upstream, x.IsLogin()), BufferPool: &p.buffers, ErrorLog: p.errorLog}
	rp.Rewrite = func(r *httputil.ProxyRequest) {
		r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what Go cannot parse
		if relay != nil {
			r.Out.Body = relay
		}
		keepPath(r.Out.URL, r.In)
		direct(r.Out, site, x)
		x.RemoveBypasses(r.Out.Header)
	}
	rp.ModifyResponse = func(resp *http.Response) error {
		w.Header()["Content-Type"] = nil // if the app sends none, do not guess one
		if r.ProtoMajor == 1 && upload != nil && !upload.Done() && resp.StatusCode != http.StatusSwitchingProtocols {
			// The app has answered early, and may still be reading. To reuse
			// the connection, net/http would throw the rest of the upload away.
			w.Header().Set("Connection", "close")
		}
		if resp.ProtoMajor == 2 {
			share.Buffer(r.Context(), share.SentAhead(resp.ContentLength, answerWindow))
		}
		if x.IsLogin() {
			awaitGRPCError(resp)
		}
		answer, err := gate.ReadAnswer(resp, x.NeedsBody())
		if err != nil {
			return err
		}
		return x.Finish(&answer)
	}
	rp.ErrorHandler = func(_ http.ResponseWriter, _ *http.Request, err error) {
		if upload != nil && upload.Stalled() {
			err = gate.ErrStalled
		}
		x.Abort(err)
	}
	if x.IsLogin() {
		w = finalOnly{w}
	}
	rp.ServeHTTP(w, r)
}

// finalOnly drops interim answers such as 103 Early Hints. ReverseProxy would pass
// their headers on before the gate has decided whether the client may see the answer.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}

// Unwrap is for [http.ResponseController].
func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// keepPath has the app get the path's very bytes, which a signature may cover.
// net/url would escape such characters as { and ^, but not in an opaque URL.
func keepPath(out *url.URL, in *http.Request) {
	out.RawPath = route.RawPath(in.URL)
	// A # stays escaped, or the app might end the path there where the gate has not.
	sent := strings.ReplaceAll(in.URL.RawPath, "#", "%23")
	// An opaque URL that starts with // would be taken to name a host.
	if sent != "" && !strings.HasPrefix(sent, "//") {
		out.Opaque = sent
	}
}

// direct addresses a request to the app, on behalf of an exchange's client.
func direct(out *http.Request, site *site, x *gate.Exchange) {
	out.URL.Scheme, out.URL.Host = site.Upstream.URL.Scheme, site.Upstream.URL.Host
	describeClient(out.Header, x.Request, x.Client)
	site.describe(out)
}

const bufferSize = 32 << 10

// buffers saves allocating a copy buffer for each response.
type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buf, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buf[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buf []byte) { b.pool.Put((*[bufferSize]byte)(buf)) }

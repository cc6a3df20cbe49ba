package proxy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/web"
)

const connectTimeout = 10 * time.Second

func newTransport() *http.Transport {
	return &http.Transport{
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		ExpectContinueTimeout:  time.Second,
		IdleConnTimeout:        90 * time.Second,
		MaxIdleConnsPerHost:    256,
		MaxResponseHeaderBytes: 1 << 20,
		DisableCompression:     true, // or it would add an Accept-Encoding of its own
	}
}

func (p *Proxy) newReverseProxy() httputil.ReverseProxy {
	return httputil.ReverseProxy{
		Rewrite:    p.rewrite,
		Transport:  p.transport,
		BufferPool: &buffers{},
		ModifyResponse: func(resp *http.Response) error {
			p.followSessions(resp)
			return nil
		},
		ErrorHandler: p.upstreamFailed,
		ErrorLog:     logs.HTTP(p.cfg.Log),
	}
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host = p.cfg.Upstream.Scheme, p.cfg.Upstream.Host
	r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what Go cannot parse
	r.Out.URL.RawPath = route.RawPath(r.In.URL)
	h := r.Out.Header

	p.describeClient(h, r.In)

	// Some apps route by these, which would make any path the login.
	delete(h, "X-Original-Url")
	delete(h, "X-Rewrite-Url")
	// After an upgrade to another HTTP, logins would pass through a tunnel unseen.
	if to := strings.ToLower(h.Get("Upgrade")); strings.Contains(to, "h2") || strings.Contains(to, "http/") || strings.Contains(to, "tls/") {
		h.Del("Upgrade")
		h.Del("Connection")
	}
}

// addressHeaders are those in which apps look for the client.
var addressHeaders = []string{
	"forwarded", "forwarded-for", "x-forwarded", "x-forwarded-for", "x-real-ip", "x-client-ip", "client-ip",
	"x-cluster-client-ip", "true-client-ip", "cf-connecting-ip", "fastly-client-ip", "x-original-forwarded-for",
}

// describeClient replaces whatever a client may have said about itself.
func (p *Proxy) describeClient(h http.Header, r *http.Request) {
	client := p.cfg.ClientIP.Resolve(r)
	for name := range h {
		if namesClient(name, client.TrustedPeer) {
			delete(h, name)
		}
	}
	proto, host := "http", r.Host
	if client.HTTPS {
		proto = "https"
	}
	if client.TrustedPeer {
		host = cmp.Or(r.Header.Get("X-Forwarded-Host"), host)
	}
	h["X-Forwarded-Proto"], h["X-Forwarded-Host"] = []string{proto}, []string{host}
	if client.IP.IsValid() {
		ip := []string{client.IP.String()}
		h["X-Forwarded-For"], h["X-Real-Ip"] = ip, ip
	}
}

// namesClient reports whether a header says something of the client that is not to be believed.
func namesClient(name string, trustedPeer bool) bool {
	const family = "x-forwarded-"
	// CGI and WSGI make no difference between - and _.
	plain := strings.ReplaceAll(name, "_", "-")
	if believed := trustedPeer && plain == name; !believed && strings.EqualFold(plain[:min(len(plain), len(family))], family) {
		return true
	}
	return slices.ContainsFunc(addressHeaders, func(h string) bool { return len(h) == len(plain) && strings.EqualFold(h, plain) })
}

// forward passes a request to the app, through a copy of rp.
func forward(rp httputil.ReverseProxy, w http.ResponseWriter, r *http.Request) {
	var upload *web.Upload
	if r.ContentLength != 0 {
		upload = web.NewUpload(w, r)
		defer upload.Detach()
		r = r.WithContext(r.Context())
		r.Body = upload
		failed := rp.ErrorHandler
		rp.ErrorHandler = func(w http.ResponseWriter, r *http.Request, err error) {
			if upload.Stalled() {
				err = errStalled
			}
			failed(w, r, err)
		}
	}
	// These yield to the app's own, and a 1xx answer would clear them.
	limit, remaining := w.Header()[web.LimitHeader], w.Header()[web.RemainingHeader]
	inspect := rp.ModifyResponse
	rp.ModifyResponse = func(resp *http.Response) error {
		h := w.Header()
		h["Content-Type"] = nil // if the app sends none, do not guess one
		if upload != nil && !upload.Done() && resp.StatusCode != http.StatusSwitchingProtocols {
			// The app has answered early, and may still be reading. To reuse
			// the connection, net/http would throw the rest of the upload away.
			h.Set("Connection", "close")
		}
		if limit != nil && resp.Header[web.LimitHeader] == nil {
			resp.Header[web.LimitHeader], resp.Header[web.RemainingHeader] = limit, remaining
		}
		delete(h, web.LimitHeader)
		delete(h, web.RemainingHeader)
		web.WithdrawCORS(h)
		return inspect(resp)
	}
	rp.ServeHTTP(w, r)
}

var errStalled = errors.New("the client has stopped sending its body")

func (p *Proxy) upstreamFailed(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, errStalled) {
		web.WriteDetail(w, http.StatusRequestTimeout, "The body stopped arriving.")
		return
	}
	if !errors.Is(context.Cause(r.Context()), context.Canceled) {
		p.cfg.Log.Error("upstream_failed", "error", err)
	}
	status, text := http.StatusBadGateway, "The app is not answering."
	if errors.Is(context.Cause(r.Context()), errNoAnswer) {
		status, text = http.StatusGatewayTimeout, "The app did not answer in time."
	}
	if web.IsBrowser(r) {
		web.MessagePage(w, status, "Please try again later", text)
		return
	}
	web.WriteDetail(w, status, text)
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

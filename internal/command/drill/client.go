package drill

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/web"
)

// The bounds of a drill with an account.
const (
	MaxRequests = 10_000
	MaxTime     = 15 * time.Minute
)

const (
	requestTimeout  = 30 * time.Second
	maxWaitForLimit = time.Minute
)

// A client sends drafts to one host. It follows no redirect and uses no proxy, so
// nothing that a page or a disguise says can lead it to another.
type client struct {
	site     *url.URL
	sitePath string          // under which the site is
	refusals []*gate.Refusal // the operator's own
	sent     int
}

// An origin is who has answered a request.
type origin int

const (
	fromApp  origin = iota
	refused         // by a guard
	rejected        // by slowdoor, as closed or unreadable
	lost            // there was no answer, or one that says that the app is down
)

type reply struct {
	gate.Answer
	origin origin
}

// wait returns the reply's Retry-After, or zero.
func (r *reply) wait() time.Duration {
	seconds, _ := strconv.Atoi(r.Header.Get("Retry-After"))
	return time.Duration(seconds) * time.Second
}

func (r *reply) detail() string { return credential.JSONField(r.Body, "detail") }

var errLimited = errors.New("one of the site's limits keeps the drill's requests from the guard; put this address in allow for that limit, or raise it")

// send waits out the site's limits, whose refusals would pass for a guard's.
func (c *client) send(ctx context.Context, d *draft) (reply, error) {
	// The request that spends a limit's last unit has the same headers as one that
	// the limit refuses. A second request tells them apart by its wait.
	for range 2 {
		r, err := c.roundTrip(ctx, d)
		if err != nil || r.origin == fromApp || r.wait() == 0 || r.Header.Get(web.RemainingHeader) != "0" {
			return r, err
		}
		if r.wait() <= maxWaitForLimit {
			web.PauseUntil(ctx, time.Now().Add(r.wait()))
			return c.roundTrip(ctx, d)
		}
	}
	return reply{}, errLimited
}

// roundTrip's errors never quote the request, which has the password.
func (c *client) roundTrip(ctx context.Context, d *draft) (reply, error) {
	if c.sent++; c.sent > MaxRequests {
		return reply{}, fmt.Errorf("the drill has sent %d requests, which is its limit; give it settings with fewer doors", MaxRequests)
	}
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := c.dial(limited)
	if err != nil {
		return reply{}, cmp.Or(context.Cause(ctx), err)
	}
	context.AfterFunc(limited, func() { conn.Close() })

	// The answer may come before the request's end, and the rest is then never read.
	go func(request []byte) { _, _ = conn.Write(request) }(d.wire(c.site.Host))

	asked := &http.Request{Method: strings.ToUpper(d.method), URL: c.site.ResolveReference(&url.URL{Path: d.sitePath + d.path})}
	resp, err := http.ReadResponse(bufio.NewReader(conn), asked)
	if err != nil {
		return reply{origin: lost}, context.Cause(ctx)
	}
	defer resp.Body.Close()
	defer conn.Close()                       // first, or closing the body would read all of it
	answer, _ := gate.ReadAnswer(resp, true) // the start of a body can still be judged
	answer.SitePath = c.sitePath
	return reply{answer, c.originOf(&answer)}, context.Cause(ctx)
}

func (c *client) dial(ctx context.Context) (net.Conn, error) {
	address := net.JoinHostPort(c.site.Hostname(), cmp.Or(c.site.Port(), c.site.Scheme))
	if c.site.Scheme == "https" {
		return new(tls.Dialer).DialContext(ctx, "tcp", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (c *client) originOf(a *gate.Answer) origin {
	detail := credential.JSONField(a.Body, "detail")
	isOwn := a.Header.Get("Cache-Control") == "no-store" && a.Header.Get("Content-Type") == "application/json" &&
		(detail != "" || a.Request.Method == http.MethodHead)
	switch {
	case slices.ContainsFunc(c.refusals, func(f *gate.Refusal) bool { return isRefusal(f, a) }):
		return refused
	case isOwn && a.Header.Get("Retry-After") != "":
		return refused
	case http.StatusBadGateway <= a.Status && a.Status <= http.StatusGatewayTimeout:
		return lost
	case isOwn && slices.Contains(rejections, a.Status):
		return rejected
	}
	return fromApp
}

var rejections = []int{
	http.StatusBadRequest, http.StatusForbidden, http.StatusRequestTimeout, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
}

// isRefusal reports whether an answer is one that the operator has written.
func isRefusal(f *gate.Refusal, a *gate.Answer) bool {
	if a.Status != f.Status || a.Header.Get("Cache-Control") != cmp.Or(f.Header.Get("Cache-Control"), "no-store") {
		return false
	}
	if a.Request.Method == http.MethodHead || bytes.Equal(a.Body, []byte(f.Body)) {
		return true
	}
	pattern := strings.NewReplacer(`\{seconds\}`, `\d+`, `\{wait\}`, `\d+ \w+`).Replace(regexp.QuoteMeta(f.Body))
	matches, _ := regexp.Match("^"+pattern+"$", a.Body) // a body that is not UTF-8 matches nothing
	return matches
}

// Package learn watches a wrong and a right login at an unknown app, and writes
// the settings that guard it. No value that it sees is ever printed.
//
// A [Watcher] records what passes until two requests differ as two logins would
// (fields.go, user.go) and their answers can be told apart (tests.go). What two logins
// cannot show, it finds out by repeating them (probe.go). It then writes an entry
// (form.go, basic.go), and checks that against the requests that it saw (check.go).
package learn

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"sync"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Options say which app to watch, and how.
type Options struct {
	Site     *config.Site // only its upstream, its name and where it is
	Progress io.Writer    // gets what has been seen, and what to do next

	User     string // the name that will be typed, if the operator has said so
	NoPreset bool   // write the learned entry even for an app that has a preset
	Passive  bool   // send the app no requests but the operator's
}

// A Watcher is a proxy that forwards everything.
type Watcher struct {
	opts     Options
	proxy    httputil.ReverseProxy
	progress *log.Logger
	found    chan struct{} // closed once logins is set; nothing is recorded after that

	mu      sync.Mutex
	history *history
	basic   *submission // the last one with Basic credentials that seemed wrong
	logins  *pair
}

// NewWatcher returns a watcher that has seen nothing yet.
func NewWatcher(opts Options) *Watcher {
	w := &Watcher{opts: opts, progress: log.New(opts.Progress, "", 0), found: make(chan struct{}), history: newHistory()}
	transport := opts.Site.Upstream.Transport()
	transport.DisableKeepAlives = true
	w.proxy = httputil.ReverseProxy{
		Transport: siteTransport{transport, opts.Site},
		ErrorLog:  log.New(io.Discard, "", 0), // it would report each download that a browser gives up
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(opts.Site.Upstream.URL)
			r.SetXForwarded()
			r.Out.Host, r.Out.URL.RawQuery = r.In.Host, r.In.URL.RawQuery
			r.Out.Header.Del("Accept-Encoding")
		},
		ErrorHandler: func(rw http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				problem := fmt.Sprintf("The app at %v is not answering (%v). Start it, or correct --upstream.", opts.Site.Upstream, err)
				w.progress.Println(problem)
				http.Error(rw, problem, http.StatusBadGateway)
			}
		},
	}
	return w
}

func (w *Watcher) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	r = r.Clone(r.Context())
	s := readSubmission(r)
	upload := web.NewUpload(rw, r)
	defer upload.Detach()
	r.Body = upload
	proxy := w.proxy
	proxy.ModifyResponse = func(resp *http.Response) (err error) {
		if s.answer, err = readAnswer(resp); err == nil {
			w.saw(s)
		}
		return err
	}
	proxy.ServeHTTP(rw, r)
}

// Found is closed once a wrong and a right login have been seen.
func (w *Watcher) Found() <-chan struct{} { return w.found }

// Result works out the settings. Call it once, after [Watcher.Found] is closed.
func (w *Watcher) Result(ctx context.Context) (*Result, error) {
	l := &lesson{Options: w.opts, history: w.history, pair: w.logins, hide: w.logins.redactor(w.history, w.opts.User)}
	if !w.opts.Passive {
		w.progress.Println("Repeating the login, to see what it needs.")
		l.app = &prober{ctx: ctx, transport: w.proxy.Transport, upstream: w.opts.Site.Upstream.URL, model: w.logins.right}
	}
	var e *entry
	if l.secret().Kind == credential.Basic {
		e = l.basicEntry()
	} else {
		e = l.formEntry()
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("stopped before the settings were written: %w", err)
	}
	return l.result(e)
}

// A lesson is everything that the settings are worked out from.
type lesson struct {
	Options
	*history
	*pair
	hide redactor
	app  *prober // nil if it is not to be asked
}

const (
	takenAsWrong = "Taking that for the wrong password. Now log in with the right one."
	takenAsRight = "Taking that for the right password."
	noSuccess    = "That is no success either. Log in with the right password."
	backwards    = "That looks more like a failure than the login before it. Taking this one for the wrong password. " +
		"Log out if you are logged in, and log in with the right one."
	sameAnswer = "That looks like the wrong password's answer. Log in with the right one. " +
		"If that was it, slowdoor cannot tell the two answers apart; write the entry by hand, as docs/logins.md describes."
)

func (w *Watcher) saw(s *submission) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.logins != nil {
		return
	}
	w.history.add(s)
	p, news := w.asForm(s)
	if news == "" {
		p, news = w.asBasic(s)
	}
	if news != "" {
		hide := redactor{w.opts.User}
		if name, _, isBasic := s.request().BasicAuth(); isBasic {
			hide = append(hide, name)
		}
		for _, f := range s.fields {
			if _, isTheApps := w.history.handedOut(f.value, s); !notAName.MatchString(f.value) && (!isTheApps || w.history.typedEarlier(f.value, s)) {
				hide = append(hide, f.value)
			}
		}
		w.progress.Printf("%q got %d. %s", hide.route(s), s.answer.Status, news)
	}
	if news == takenAsRight {
		w.logins = p
		close(w.found)
	}
}

// asForm returns what there is to say about a request as a login with fields, or
// "" if it is none.
func (w *Watcher) asForm(s *submission) (p *pair, news string) {
	if len(s.fields) == 0 || s.method == http.MethodGet && !isText(s.answer.Header) {
		return nil, ""
	}
	for _, earlier := range w.history.keep(redactor{w.opts.User}.route(s), s) {
		if p = w.history.pairUp(earlier, s); p != nil {
			return p, w.assess(p)
		}
	}
	if w.history.seemsALogin(s) {
		return nil, takenAsWrong
	}
	return nil, ""
}

// asBasic is asForm for Basic, where a client repeats the credentials on every request.
func (w *Watcher) asBasic(s *submission) (*pair, string) {
	_, password, _ := s.request().BasicAuth()
	if password == "" {
		return nil, ""
	}
	earlier := w.basic
	if earlier == nil {
		if w.basic = s; s.answer.Status < http.StatusBadRequest {
			return nil, "" // it may be a door in front of the login, with nothing to learn
		}
		return nil, takenAsWrong
	}
	if _, before, _ := earlier.request().BasicAuth(); before == password {
		if s.answer.Status == http.StatusUnauthorized {
			w.basic = s
		}
		return nil, ""
	}
	p := &pair{wrong: earlier, right: s, secrets: []credential.Source{{Kind: credential.Basic}}}
	refused := earlier.answer.Status == http.StatusUnauthorized
	switch {
	case refused && s.answer.Status < http.StatusBadRequest:
		return p, takenAsRight
	case refused && s.answer.Status != http.StatusUnauthorized:
		return nil, "" // the password may be right, and the page missing
	case s.answer.Status == http.StatusUnauthorized, earlier.method == s.method && earlier.target.Path == s.target.Path:
		w.basic = s
		return p, w.assess(p)
	}
	return nil, ""
}

// assess says whether the second of two logins is a success that the first can be told from.
func (w *Watcher) assess(p *pair) string {
	e := &evidence{rights: []*answer{p.right.answer}, wrongs: []*answer{p.wrong.answer}}
	_, differ := e.choose(w.history.propose(p, e, p.redactor(w.history, w.opts.User)))
	switch backward := p.seemsBackwards(); {
	case backward && p.signsOfRefusal(p.wrong.answer) > 0:
		return noSuccess
	case backward:
		return backwards
	case !differ:
		return sameAnswer
	}
	return takenAsRight
}

// redactor returns one for the names and the passwords of two logins.
func (p *pair) redactor(h *history, user string) redactor {
	hide := redactor{user}
	sources := append(sourcesOf(h.findName(p, user).fields), p.secrets...)
	for _, s := range []*submission{p.wrong, p.right} {
		name, password, _ := s.request().BasicAuth()
		hide = append(hide, name, password)
		for _, source := range sources {
			hide = append(hide, s.value(source))
		}
	}
	_, name := h.nameStep(p, user)
	return append(hide, name.value)
}

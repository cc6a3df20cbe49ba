// Package learn watches a wrong and a right login at an unknown app, and
// writes the entry for logins that tells them apart. No value that it sees is
// ever printed.
package learn

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A try is a login that has been seen.
type try struct {
	route        string // its method and path
	user, secret credential.Source
	password     string
	hasCSRF      bool
	sent         []*http.Cookie

	answer gate.Answer
}

var (
	secretName = regexp.MustCompile(`(?i)pass|pwd|(^|[^a-z])(pw|pin|secret)$`)
	csrfName   = regexp.MustCompile(`(?i)[cx]srf|authenticity|requesttoken|verification|nonce`)

	// The likeliest first.
	userNames = []*regexp.Regexp{
		regexp.MustCompile(`(?i)user_?name|(^|[^a-z])(user|log|login|e-?mail|uid)\]?$`),
		regexp.MustCompile(`(?i)user|login|mail|name|account|ident`),
	}
)

// readTry returns nil for a request that does not look like a login.
func readTry(r *http.Request) *try {
	t := &try{route: r.Method + " " + route.RawPath(r.URL), sent: r.Cookies()}
	values := credential.NewRequest(r).List()
	find := func(name *regexp.Regexp) (v credential.Value) {
		if i := slices.IndexFunc(values, func(v credential.Value) bool { return v.Text != "" && name.MatchString(v.Source.Name) }); i >= 0 {
			v = values[i]
			values = slices.Delete(values, i, i+1)
		}
		return v
	}
	t.hasCSRF = find(csrfName).Text != ""
	secret := find(secretName)
	t.secret, t.password = secret.Source, secret.Text
	for _, name := range userNames {
		if t.user == (credential.Source{}) {
			t.user = find(name).Source
		}
	}
	if _, password, ok := r.BasicAuth(); ok && t.password == "" {
		t.user, t.secret, t.password = credential.Source{Kind: credential.Basic}, credential.Source{Kind: credential.Basic}, password
	}
	if t.password == "" {
		return nil
	}
	return t
}

// A Watcher is a proxy that forwards everything.
type Watcher struct {
	// Entry gets the settings, once they are known.
	Entry chan string

	rp       httputil.ReverseProxy
	progress *log.Logger

	mu    sync.Mutex
	wrong *try
}

// NewWatcher returns a watcher that says what it sees, and what to do next.
func NewWatcher(upstream *url.URL, progress io.Writer) *Watcher {
	w := &Watcher{Entry: make(chan string, 1), progress: log.New(progress, "", 0)}
	w.rp = httputil.ReverseProxy{ErrorLog: w.progress, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(upstream)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
		r.Out.Header.Del("Accept-Encoding")
	}}
	w.rp.ErrorHandler = func(rw http.ResponseWriter, r *http.Request, err error) {
		if r.Context().Err() == nil {
			problem := fmt.Sprintf("The app at %v is not answering (%v). Start it, or correct --upstream.", upstream, err)
			w.progress.Println(problem)
			http.Error(rw, problem, http.StatusBadGateway)
		}
	}
	return w
}

func (w *Watcher) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	r = r.Clone(r.Context())
	rp := w.rp
	if t := readTry(r); t != nil {
		rp.ModifyResponse = func(resp *http.Response) (err error) {
			if t.answer, err = gate.ReadAnswer(resp, true); err == nil {
				t.answer.Header = resp.Header.Clone()
				w.saw(t)
			}
			return err
		}
	}
	rp.ServeHTTP(rw, r)
}

func (w *Watcher) saw(t *try) {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := fmt.Sprintf("%q got %d.", t.route, t.answer.Status)
	switch wrong := w.wrong; {
	case wrong != nil && wrong.password == t.password && wrong.route == t.route && t.secret.Kind == credential.Basic:
	case wrong == nil || wrong.route != t.route || wrong.password == t.password:
		w.wrong = t
		w.progress.Println(seen, "Taking that for the wrong password. Now log in with the right one.")
	default:
		entry, problem := describe(wrong, t)
		if problem != "" {
			w.wrong = t
			w.progress.Println(seen, problem)
			return
		}
		w.progress.Println(seen, "Taking that for the right password.")
		select {
		case w.Entry <- entry:
		default:
		}
	}
}

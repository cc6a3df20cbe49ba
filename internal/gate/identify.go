package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
)

// Identify says how to learn whose login has succeeded: by asking the app, with the session
// that it has just begun. There are several questions if no one page has all the answers.
type Identify []Question

// MaxQuestions bounds the requests that one login causes.
const MaxQuestions = 3

const (
	// identifyTimeout is for all of a login's questions together.
	identifyTimeout = 3 * time.Second

	// identifyGap is how long the app is not asked again about one client with the same
	// name and secret. A script may log in with every request.
	identifyGap = time.Minute
)

// A Question is a page that says who is signed in, and where on it.
type Question struct {
	// Target is nil at a door with [Verify], whose answer is read in its place. It never
	// depends on the login's path, by which a client could lead to a page of its own making.
	Target *url.URL

	// DropCookies are those of the login's answer that are not sent.
	DropCookies []string

	Account, ID, Email Spot

	// Verified has to say yes for the address to count. If it is not set, the
	// operator has said that the app has no addresses but verified ones.
	Verified Spot
}

// LearnsAddresses reports whether any of the questions is about an e-mail address.
func (i Identify) LearnsAddresses() bool {
	return slices.ContainsFunc(i, func(q Question) bool { return q.Email.IsSet() })
}

// read adds what an answer says to an identity.
func (q *Question) read(body []byte, who *slowdoor.Identity) error {
	page := document{body: body}
	account, id := page.find(q.Account), page.find(q.ID)
	switch {
	case q.Account.IsSet() && (account == "" || len(account) > ident.MaxName):
		return fmt.Errorf("the answer has no name at %s", q.Account)
	case q.ID.IsSet() && (id == "" || id == "0" || len(id) > ident.MaxName): // many apps give a visitor the id 0
		return fmt.Errorf("the answer has no id at %s", q.ID)
	}
	who.Account, who.ID = cmp.Or(account, who.Account), cmp.Or(id, who.ID)
	who.Unique = true // the app itself has said so, and an address counts only if it is verified
	if email := page.find(q.Email); IsAddress(email) && (!q.Verified.IsSet() || page.saysYes(q.Verified)) {
		who.Email = email
	}
	return nil
}

// identify returns what the app says of the session that its answer to a login has begun.
// That is nothing if the door does not ask, or if the app does not say. Only an answer
// about a login that proves its user is kept for the next. The error has been logged.
func (l *forwardedLogin) identify(answer *Answer, isProven bool) (who slowdoor.Identity, err error) {
	isPasswordAgain := !l.Fields.NamesUser() && l.session.awaiting == "" // the session's login has been asked about
	if l.Identify == nil || l.Verify != nil || isPasswordAgain {
		return who, nil
	}
	g, id := l.x.gate, l.fingerprint()
	if said, found := g.identified.find(id); found && isProven {
		return said, nil
	}
	cookies := l.freshCookies(answer)
	if cookies == "" && !l.IsForBrowsers() {
		return who, nil // a call such as XML-RPC's begins no session
	}
	ctx, cancel := context.WithTimeout(l.ctx, min(identifyTimeout, time.Until(l.deadline)-lapseMargin))
	defer cancel()
	defer context.AfterFunc(g.opts.Work.stopping, cancel)()

	for _, q := range l.Identify {
		if err := l.x.askWho(ctx, &q, cookies, &who); err != nil {
			l.logUnidentified(q.Target, err)
			return who, err // the first question has the name, which is of use without the others
		}
	}
	if isProven {
		g.identified.add(id, who, identifyGap)
	}
	return who, nil
}

// freshCookies returns a Cookie header with the cookies that the answer to a login sets. It
// is empty if the app has only repeated the client's own, whose session could be anyone's.
func (l *forwardedLogin) freshCookies(answer *Answer) string {
	var (
		pairs  []string
		seen   = map[string]bool{}
		anyNew bool
	)
	for _, c := range answer.LiveCookies() {
		isClients := slices.Contains(credential.CookieValues(answer.Request.Header, c.Name), c.Value)
		if seen[c.Name] || isClients && l.Session != "" && credential.MatchCookie(l.Session, c.Name) != "" {
			continue
		}
		seen[c.Name], anyNew = true, anyNew || !isClients
		if c.Quoted {
			c.Value = `"` + c.Value + `"`
		}
		pairs = append(pairs, c.Name+"="+c.Value)
	}
	if !anyNew {
		return ""
	}
	return strings.Join(pairs, "; ")
}

var errNoSession = errors.New("the answer to the login has set no new cookie to ask with")

// errAppInTrouble marks a question that may well get its answer later.
var errAppInTrouble = errors.New("the app cannot answer now")

func isTroubled(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// askWho sends the app a request that has nothing of the client's but its Host. Nothing of
// the answer reaches the client, and a redirect is not followed.
func (x *Exchange) askWho(ctx context.Context, q *Question, cookies string, who *slowdoor.Identity) error {
	// JupyterHub, for one, takes a session without a CSRF token only from a browser that opens a page.
	h := http.Header{"User-Agent": {"slowdoor"}, "Sec-Fetch-Mode": {"navigate"}, "Cookie": {cookies}}
	if credential.DropCookies(h, q.DropCookies); h.Get("Cookie") == "" {
		return errNoSession
	}
	h.Set("Cache-Control", "no-cache") // a cache before the app must not answer with another user's page
	question := &http.Request{Method: http.MethodGet, URL: new(*q.Target), Host: x.Request.Host, Header: h}
	resp, err := x.ask(x, question.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("%w: %w", errAppInTrouble, err)
	}
	defer resp.Body.Close()
	if isTroubled(resp.StatusCode) {
		return fmt.Errorf("%w: it answered %d", errAppInTrouble, resp.StatusCode)
	} else if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the app answered %d", resp.StatusCode)
	}
	answer, err := ReadAnswer(resp, true)
	if err != nil {
		return fmt.Errorf("%w: %w", errAppInTrouble, err)
	}
	return q.read(answer.Body, who)
}

// identifyByVerification returns what the answer to [Verify.Target] says of the user.
func (a *attempt) identifyByVerification(answer *Answer) (who slowdoor.Identity) {
	for _, q := range a.Identify {
		if err := q.read(answer.Body, &who); err != nil {
			a.logUnidentified(a.Verify.Target, err)
		}
	}
	return who
}

func (a *attempt) logUnidentified(page *url.URL, err error) {
	g := a.x.gate
	about := []any{"guard", a.Guard}
	if g.site.Name != "" {
		about = append(about, "site", g.site.Name)
	}
	// The secret was right, so the user is a name.
	g.opts.Log.Warn("identify_failed", append(about, "user", ident.ClipName(a.login.User), "get", page.Path, "error", err)...)
}

// isNamedBy reports whether the name that has logged in is the own name or the address of an identity.
func (a *attempt) isNamedBy(who slowdoor.Identity) bool {
	return a.Names.SameAccount(who.Account, a.login.User) || SameAddress(who.Email, a.login.User)
}

package drill

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/net/html"

	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/route"
)

// An Account is a test account, and the site on which to drill it.
type Account struct {
	URL            *url.URL // any page of the site; best the one with the login form
	User, Password string
	Site           gate.Settings // the doors to try
}

// An Outcome is what became of a door.
type Outcome int

// The outcomes.
const (
	Held      Outcome = iota // nothing got in
	NotTried                 // the drill cannot tell, about the door or about some disguises
	GotIn                    // the right password got in while the account was locked, or a closed door is open
	NotLocked                // wrong passwords do not lock the account
)

// Fails reports whether the outcome fails the drill.
func (o Outcome) Fails() bool { return o == GotIn || o == NotLocked }

// A Finding is one line of the result. It never has the password.
type Finding struct {
	Outcome Outcome
	Door    string // such as "POST /login (form:password)"
	Preset  string // set if the door is not in the settings, but in a preset that they resemble
	Detail  string
}

func (f Finding) String() string {
	word := map[Outcome]string{Held: "pass", NotTried: "skip", GotIn: "FAIL", NotLocked: "FAIL"}[f.Outcome]
	if f.Preset != "" {
		return fmt.Sprintf("%s  %s, a door of the preset %s: %s", word, f.Door, f.Preset, f.Detail)
	}
	return fmt.Sprintf("%s  %s: %s", word, f.Door, f.Detail)
}

func (t *target) note(o Outcome, detail string) {
	t.findings = append(t.findings, Finding{o, t.String(), t.preset, detail})
}

type accountDrill struct {
	Account
	client  client
	cookies loginCookies
	gotIn   bool // the right password has, at some door

	hasLockedOwnName bool

	// locks has, for each guard, the target at which it has locked the account.
	// The guard "" stands for any.
	locks map[string]*target
}

// Run locks the account, and then sends its right password in every disguise to
// every door. After an error the findings are incomplete, and none is a pass.
func (account Account) Run(ctx context.Context) ([]Finding, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, MaxTime, fmt.Errorf("the drill has taken %v, which is its limit", MaxTime))
	defer cancel()
	a := &accountDrill{Account: account, locks: map[string]*target{}}
	a.client.site = &url.URL{Scheme: a.URL.Scheme, Host: a.URL.Host, Path: a.URL.Path, RawPath: a.URL.RawPath, RawQuery: a.URL.RawQuery}
	a.client.sitePath = a.Site.Path
	for _, login := range a.Site.Logins {
		if login.Refusal != nil {
			a.client.refusals = append(a.client.refusals, login.Refusal)
		}
	}
	targets, err := a.targets()
	if err == nil {
		err = a.run(ctx, targets)
	}
	var findings []Finding
	for _, t := range targets {
		findings = append(findings, t.findings...)
	}
	return findings, err
}

// targets returns the requests to all doors. Those that cannot be tried have a finding.
func (a *accountDrill) targets() (targets []*target, err error) {
	doors := doorsOf(&a.Site)
	lacking, err := presetDoors(doors)
	for _, d := range slices.Concat(doors, lacking) {
		switch reason := d.whyNot(doors); {
		case reason == "":
			for _, t := range d.targets(a.Site.Path) {
				if d.preset == "" || !slices.ContainsFunc(targets, func(own *target) bool { return own.findings == nil && own.String() == t.String() }) {
					targets = append(targets, t)
				}
			}
		case d.preset == "":
			t := d.targets(a.Site.Path)[0]
			t.note(NotTried, reason)
			targets = append(targets, t)
		}
	}
	return targets, err
}

func (a *accountDrill) run(ctx context.Context, all []*target) error {
	targets, err := a.showRightPassword(ctx, all)
	if err != nil {
		return err
	}
	if err := a.showWrongPassword(ctx, targets); err != nil {
		return err
	}
	if targets, err = a.lockAll(ctx, targets); err != nil {
		return err
	}

	var named []*target
	for _, t := range targets {
		holds, err := a.tryDisguises(ctx, t)
		if err != nil {
			return err
		}
		if holds && t.user.Kind != "" && !t.closed && !slices.ContainsFunc(named, func(n *target) bool { return n.door == t.door }) {
			named = append(named, t)
		}
	}
	// These come last, since they may lock the address, which would hide any other hole.
	if err := a.trySpellings(ctx, named); err != nil {
		return err
	}
	for _, t := range targets {
		if !slices.ContainsFunc(t.findings, func(f Finding) bool { return f.Outcome.Fails() }) {
			state := map[bool]string{false: "locked", true: "closed"}[t.closed]
			t.findings = slices.Insert(t.findings, 0, Finding{Held, t.String(), t.preset, fmt.Sprintf("%s, also to %d disguises", state, t.tried-1)})
		}
	}
	return nil
}

var (
	errLockedAlready = errors.New("the account or this address is locked already; wait for the lock to end, or release it with slowdoor locks release")
	errNowhere       = errors.New("the password got in at no door, so nothing was tested; check the name and the password, and see docs/other-apps.md for the hints that a login may need")
)

// showRightPassword returns the targets at which the plain right password gets in,
// and the closed ones. At any other, a disguise that is kept out would prove nothing.
func (a *accountDrill) showRightPassword(ctx context.Context, all []*target) (targets []*target, err error) {
	for _, t := range all {
		if t.findings != nil {
			continue
		}
		reason, err := a.whyNotIn(ctx, t)
		switch {
		case err != nil:
			return nil, err
		case reason == "":
			targets = append(targets, t)
		case t.preset == "":
			t.note(NotTried, reason)
		}
	}
	for _, t := range all {
		// Under verify a pattern is usually every path, and any of them that works will do.
		if t.Verify != nil && t.pattern != nil && slices.ContainsFunc(targets, func(o *target) bool { return o.door == t.door }) {
			t.findings = nil
		}
	}
	if !slices.ContainsFunc(targets, func(t *target) bool { return !t.closed && t.preset == "" }) {
		return nil, errNowhere
	}
	return targets, nil
}

func (a *accountDrill) whyNotIn(ctx context.Context, t *target) (reason string, err error) {
	if err := t.findPage(ctx, &a.client, a.User); err != nil {
		return "", err
	}
	if reason := t.unmet(t.draft(cmp.Or(t.visit, noVisit()), a.client.site, a.User, a.User, a.Password), a.URL.Host); reason != "" || t.closed {
		return reason, nil
	}
	r, err := a.send(ctx, t, plain, a.User, a.Password)
	if r.Status != http.StatusUnauthorized && r.Status < http.StatusInternalServerError {
		t.rightStatus = r.Status
	}
	switch {
	case err != nil:
		return "", err
	case r.origin == refused && t.preset == "" && !a.gotIn:
		return "", errLockedAlready
	case r.origin == lost:
		return "the app did not answer the right password", nil
	case r.origin != fromApp:
		return fmt.Sprintf("slowdoor itself answers the right password with %d: %s", r.Status, r.detail()), nil
	case !t.passes(&r):
		return fmt.Sprintf("the right password does not get in even before the lock (status %d); the door takes another secret, or needs drill hints", r.Status), nil
	}
	// A page may ignore Basic. The one that verify asks need only refuse a wrong password.
	if t.inHeaders() && (t.Verify == nil || t.uri != t.Verify.Target.RequestURI()) {
		anonymous, err := a.send(ctx, t, disguise{change: func(d *draft) { d.header.take(roleUser, roleSecret) }}, a.User, a.Password)
		if a.cookies.learn(&anonymous, false); err != nil || t.passes(&anonymous) {
			return "it answers the same without credentials; name a request that needs them in the drill hints", err
		}
	}
	a.cookies.learn(&r, true)
	a.gotIn = true
	return "", nil
}

// showWrongPassword checks that each door counts one. A door that does not would
// hold while the account is locked, and yet never lock it.
func (a *accountDrill) showWrongPassword(ctx context.Context, targets []*target) error {
	wrong := rand.Text() // the same at every door, so that it counts once
	for i, t := range targets {
		if t.closed || t.Verify != nil || t.preset != "" || i > 0 && targets[i-1].door == t.door {
			continue
		}
		r, err := a.send(ctx, t, plain, a.User, wrong)
		if err != nil {
			return err
		}
		if r.origin != fromApp {
			continue
		}
		a.cookies.learn(&r, false)
		if v := t.Judge(&r.Answer); v == gate.Success || v == gate.Pending || v == gate.Neutral {
			t.note(NotLocked, fmt.Sprintf("its tests do not take the answer to a wrong password (status %d) for a failure, so guesses are not counted", r.Status))
		}
	}
	return nil
}

// tryDisguises reports whether the door keeps out the plain right password. If it
// does not, its disguises would only repeat that.
func (a *accountDrill) tryDisguises(ctx context.Context, t *target) (holds bool, err error) {
	r, err := a.attempt(ctx, t, plain, a.User)
	switch {
	case err != nil || t.tried == 0:
		return false, err
	case r.origin == fromApp:
		t.note(GotIn, fmt.Sprintf("the plain request reached the app (status %d), so the door is neither locked nor closed", r.Status))
		return false, nil
	}
	sent, v := map[string]bool{}, cmp.Or(t.visit, noVisit())
	for _, how := range slices.Concat([]disguise{plain}, disguises) {
		d := t.draft(v, a.client.site, a.User, a.User, a.Password)
		how.change(d)
		request := string(d.wire(""))
		isNew := len(sent) > 0 && !sent[request]
		if sent[request] = true; !isNew || !t.canJudge(d) {
			continue
		}
		if _, err := a.attempt(ctx, t, how, a.User); err != nil {
			return false, err
		}
	}
	return true, nil
}

// isBlind reports whether the drill cannot recognise a login at a closed door.
func (t *target) isBlind() bool { return t.closed && (t.Drill.Success == nil || t.secret.Kind == "") }

// canJudge reports whether the drill can tell if a request gets in. At a blind
// target that is so only for one that should not even reach the app.
func (t *target) canJudge(d *draft) bool {
	u, err := url.ParseRequestURI(d.path)
	return !t.isBlind() || err == nil && route.Any(t.Match, d.method, route.ReadPath(u)) && t.unmet(d, "") == ""
}

// attempt sends the right password in a disguise, and notes what came of it.
func (a *accountDrill) attempt(ctx context.Context, t *target, how disguise, user string) (reply, error) {
	r, in, err := a.getsIn(ctx, t, how, user)
	if in && !t.closed {
		// A lock that has just ended lets everything in.
		var hadEnded bool
		if hadEnded, err = a.renewLock(ctx, t); hadEnded && err == nil {
			r, in, err = a.getsIn(ctx, t, how, user)
		}
	}
	if in && !t.closed && err == nil {
		var isLocked bool
		if isLocked, err = a.lockOwnName(ctx, t, user); isLocked {
			r, in, err = a.getsIn(ctx, t, how, user)
		}
	}
	switch {
	case err != nil:
	case in && t.isBlind():
		t.note(GotIn, "it is not closed: the app answered the request with "+how.label)
	case in:
		t.note(GotIn, "got in with "+how.label)
	case r.origin == lost:
		t.note(NotTried, "there was no answer to "+how.label)
	default:
		t.tried++
	}
	return r, err
}

func (a *accountDrill) getsIn(ctx context.Context, t *target, how disguise, user string) (r reply, in bool, err error) {
	if r, err = a.send(ctx, t, how, user, a.Password); err != nil || t.isBlind() {
		return r, err == nil && r.origin == fromApp && r.Status != http.StatusBadRequest, err
	}
	if !a.looksIn(t, &r) {
		return r, false, nil
	}
	// The disguise may have led to a page that gives everyone this answer.
	wrong, err := a.send(ctx, t, how, user, rand.Text())
	return r, err == nil && (t.passes(&r) && !t.passes(&wrong) || a.cookies.areSetBy(&r) && !a.cookies.areSetBy(&wrong)), err
}

func noVisit() *visit { return &visit{document: &html.Node{}} }

// send makes one login, from a browser that has only seen the target's page. It has
// neither a session nor a device cookie that an earlier login has earned.
func (a *accountDrill) send(ctx context.Context, t *target, how disguise, user, password string) (r reply, err error) {
	if t.visit == nil && t.page != "" {
		if t.visit, err = a.client.visit(ctx, noVisit().expand(t.page, url.PathEscape(a.User))); err != nil {
			return reply{}, err
		}
	}
	d := t.draft(cmp.Or(t.visit, noVisit()), a.client.site, a.User, user, password)
	how.change(d)
	if r, err = a.client.send(ctx, d); r.origin == fromApp || r.detail() == "" {
		t.visit = nil // the app may have seen its token
	}
	return r, err
}

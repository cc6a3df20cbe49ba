package gate

import (
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Login describes one place where the app checks a secret.
type Login struct {
	Match  []route.Pattern
	Guard  string
	Fields credential.Fields

	// NamePattern, if set, matches every name that the app can have. A login under any
	// other is not forwarded, since the app might rewrite it into someone's.
	NamePattern *regexp.Regexp

	// DropCookies are kept from the app, so that it cannot answer "logged in"
	// on the strength of a session that is someone else's.
	DropCookies []string

	// The app's answer is tested in this order. Anything else is a failure, but
	// for a 5xx, which is inconclusive.
	Neutral, Pending, Failure, Success Tests

	// Verify, if set, takes the place of the tests.
	Verify *Verify

	// Identify, if set, says how to learn whose account a success was to.
	Identify Identify

	// Session is the cookie that stands for the user once the secret was right.
	Session string

	// Page, if set, is where the login's form is: a path on the site, a query for the
	// request's own path, or [OwnPage].
	Page string

	// Refusal, if set, replaces the usual 429.
	Refusal *Refusal

	// StepUp is nil at a door whose clients have no way through a challenge or a confirmation.
	StepUp *StepUp

	Drill Drill

	// As in the guard's settings. A dry run also forwards, uncounted, the
	// requests that cannot be read safely.
	DryRun  bool
	Names   ident.Names
	MaxWait time.Duration
}

// A Verdict is what the app has said about a secret.
type Verdict int

// The verdicts.
const (
	Neutral Verdict = iota // the secret was not checked
	Pending                // it was right, but does not yet prove the user
	Failure
	Success
	Inconclusive // it may have been checked, and the app has not said
)

func (v Verdict) isRight() bool { return v == Success || v == Pending }

// Judge returns what the app's answer to this login says about the secret.
func (l *Login) Judge(answer *Answer) Verdict {
	if l.Verify != nil && answer.Status == http.StatusUnauthorized {
		return Failure
	} else if l.Verify != nil {
		return Inconclusive // the route may have ignored the credentials
	}
	holds := func(t Test) bool { return t.holds(answer) }
	return l.judge(answer.Status, holds, holds)
}

// JudgeStatus is Judge for an access log, which has only the status. A success
// test matches on its status alone. Any other test matches only if it asks for
// nothing else. Under verify, the log has the status of the request itself.
func (l *Login) JudgeStatus(status int) Verdict {
	switch {
	case status == http.StatusTooManyRequests: // a guard or a limit got there first
		return Neutral
	case l.Verify != nil && status < http.StatusBadRequest:
		return Success
	case l.Verify != nil:
		return l.Judge(&Answer{Status: status})
	}
	hasStatus := func(t Test) bool { return slices.Contains(t.Status, status) }
	return l.judge(status, hasStatus, func(t Test) bool { return hasStatus(t) && t.isOnlyStatus() })
}

// judge takes one function that says whether a success test holds, and one for the other tests.
func (l *Login) judge(status int, successHolds, holds func(Test) bool) Verdict {
	switch isFailure := slices.ContainsFunc(l.Failure, holds); {
	case slices.ContainsFunc(l.Neutral, holds):
		return Neutral
	case status >= http.StatusInternalServerError && !isFailure:
		return Inconclusive
	case status < http.StatusInternalServerError && slices.ContainsFunc(l.Pending, holds):
		return Pending
	case !isFailure && slices.ContainsFunc(l.Success, successHolds):
		return Success
	default:
		return Failure
	}
}

// JudgeVerification returns what the answer to [Verify.Target] says about a user's secret.
func (l *Login) JudgeVerification(answer *Answer, user string) Verdict {
	namesUser := func(path string) bool { return l.Names.SameAccount(credential.JSONField(answer.Body, path), user) }
	switch {
	case answer.Status == http.StatusUnauthorized:
		return Failure
	case answer.Status == http.StatusOK && noneOrAny(l.Verify.User, namesUser):
		return Success
	default:
		return Inconclusive
	}
}

func (l *Login) needsBody() bool {
	return l.Neutral.needsBody() || l.Pending.needsBody() || l.Failure.needsBody() || l.Success.needsBody()
}

// prepare changes a login's headers so that the app reads what the gate read,
// and answers in a way that the tests can read.
func (l *Login) prepare(h http.Header) {
	// A header that Connection names would be removed on the way.
	h.Del("Connection")
	if h.Get("Upgrade") != "" {
		h.Set("Connection", "Upgrade")
	}
	if l.needsBody() {
		h.Del("Accept-Encoding")
	}
	h.Del(web.PassHeader)
	credential.DropCookies(h, l.DropCookies)
}

// A door is a login in use.
type door struct {
	Login
	guard *slowdoor.Guard

	answers, rights, wrongs atomic.Int64
	warnedOfSpelling        atomic.Bool
	hasOwnPage              atomic.Bool // the app has answered a GET of the login's path with a page
}

// How many answers of one kind it takes to doubt a login's tests. People do
// type their passwords right twenty times in a row.
const (
	manyWithoutSuccess = 20
	manySuccesses      = 30
)

// noteVerdict warns if a door's verdicts suggest that its settings are wrong. That
// would otherwise be silent, until everyone was locked out or nobody was.
func (d *door) noteVerdict(log *slog.Logger, v Verdict, exactSpelling bool) {
	warn := func(message string) {
		log.Warn(string(slowdoor.EventWarning), "route", d.Match[0].String(), "guard", d.Guard, "message", message)
	}
	if v == Failure {
		d.wrongs.Add(1)
	}
	// Programs with stored credentials never get them wrong, so this is only for forms.
	if v.isRight() && d.rights.Add(1) == manySuccesses && d.wrongs.Load() == 0 && d.Fields.InBody() {
		warn("every login here has been a success; if a wrong password counts as one too, nothing is guarded: try one, and correct the success test")
	}
	if d.answers.Add(1) == manyWithoutSuccess && d.rights.Load() == 0 {
		warn("many logins here and no success; unless that is an attack, the app's answers are misread, " +
			"so owners will be locked out or nothing is counted: try a right password, and correct the tests or verify")
	}
	// The app may have taken another spelling for another route, whose answer only
	// looks like a success: a redirect with a fresh session, say.
	if v == Success && !exactSpelling && d.Verify == nil && !d.warnedOfSpelling.Swap(true) {
		warn("a login succeeded under another spelling of this route, and earned no trust; " +
			"if the app's own page uses that spelling, add it to match")
	}
}

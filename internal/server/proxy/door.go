package proxy

import (
	"net/http"
	"sync/atomic"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A Login describes one place where the app checks a secret.
type Login struct {
	Match  []route.Pattern
	Guard  string
	Fields credential.Fields

	// DropCookies are kept from the app, so that it cannot answer "logged in"
	// on the strength of a session that is someone else's.
	DropCookies []string

	// The app's answer is tested in this order. Anything else is a failure.
	Neutral Tests // the secret was not checked
	Pending Tests // it was right, but does not yet prove the user
	Failure Tests // it was wrong, though Success may hold
	Success Tests

	// Verify, if set, takes the place of the tests.
	Verify *Verify

	// Session is the cookie that stands for the user once the secret was right.
	Session string

	// Refusal, if set, replaces the usual 429.
	Refusal *Refusal

	// As in the guard's settings. A dry run also forwards, uncounted, the
	// requests that cannot be read safely.
	DryRun, IgnoreCase bool
}

// A verdict is what the app has said about a secret.
type verdict int

const (
	neutral verdict = iota
	pending
	failure
	success
)

// MeansDown reports whether a status says that the app could not be asked.
func MeansDown(status int) bool {
	return http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout
}

func (l *Login) judge(resp *http.Response, body []byte) verdict {
	switch {
	case MeansDown(resp.StatusCode), l.Neutral.holds(resp, body):
		return neutral
	case l.Pending.holds(resp, body):
		return pending
	case !l.Failure.holds(resp, body) && l.Success.holds(resp, body):
		return success
	default:
		return failure
	}
}

func (l *Login) needsBody() bool {
	return l.Neutral.needsBody() || l.Pending.needsBody() || l.Failure.needsBody() || l.Success.needsBody()
}

// A door is a login in use.
type door struct {
	Login
	guard *slowdoor.Guard

	answers, rights, wrongs atomic.Int64
}

// How many answers of one kind it takes to doubt a login's tests. People do
// type their passwords right twenty times in a row.
const (
	manyWithoutSuccess = 20
	manySuccesses      = 30
)

// doubt takes in a verdict, and returns a warning if the tests look wrong. That
// would otherwise be silent, until everyone was locked out or nobody was.
func (d *door) doubt(v verdict) string {
	switch v {
	case pending, success:
		// Programs with stored credentials never get them wrong.
		if d.rights.Add(1) == manySuccesses && d.wrongs.Load() == 0 && d.Fields.InBody() {
			return "every login here has been a success; if a wrong password counts as one too, nothing is guarded: try one, and correct the success test"
		}
	case failure:
		d.wrongs.Add(1)
	case neutral:
	}
	if d.answers.Add(1) == manyWithoutSuccess && d.rights.Load() == 0 {
		return "many logins here and no success; unless that is an attack, the app's answers are misread, " +
			"so owners will be locked out or nothing is counted: try a right password, and correct the tests or verify"
	}
	return ""
}

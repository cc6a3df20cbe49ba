package web

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/slowdoor/slowdoor"
)

// A wait is the paragraph that says how long to wait, and what it turns into after that.
type wait struct {
	Text, Over string
	Seconds    int64
}

// WithWait returns the page with a paragraph that says how long to wait.
func (p Page) WithWait(r *http.Request, d time.Duration) Page {
	say := LanguageOf(r)
	p.Wait = &wait{say.Text("refusal.wait", "wait", say.Wait(d)), say.Text("refusal.over"), Seconds(d)}
	return p
}

// RefuseRequest answers a request that is over a limit.
func RefuseRequest(w http.ResponseWriter, r *http.Request, status int, retryAfter time.Duration) {
	SetRetryAfter(w, retryAfter)
	if !IsBrowser(r) {
		refuseProgram(w, r, status, retryAfter)
		return
	}
	Message(r, "limit.title", "limit.why").WithWait(r, retryAfter).WithLinks(r, AgainLink(r)).Write(w, r, status)
}

func refuseProgram(w http.ResponseWriter, r *http.Request, status int, retryAfter time.Duration) {
	if say := LanguageOf(r); isGit(r) {
		WriteText(w, r, status, say.Text("refusal.git", "wait", say.Wait(retryAfter)))
	} else {
		WriteText(w, r, status, say.Text("refusal.detail"))
	}
}

// WaysIn are what a page can offer a user whose login has been refused. All are optional.
// None may depend on whether the name is an account's.
type WaysIn struct {
	LoginPage string // its address
	Devices   bool   // the guard lets known devices in
	AskLink   *Form  // asks for an unlock link
	Sealed    string // the login, which a challenge's page sends again
}

// KnowsDevices reports whether a guard has a lane for the devices that have logged in before.
func KnowsDevices(guard *slowdoor.Guard) bool {
	return slices.ContainsFunc(guard.Policy().Rules, func(r slowdoor.Rule) bool { return slices.Contains(r.Lanes, slowdoor.LaneDevice) })
}

// AnswerError answers a login for which a guard has returned an error. It never tells
// which rule refused it. It calls ways only for a browser.
func AnswerError(w http.ResponseWriter, r *http.Request, err error, ways func() WaysIn) {
	switch refusal, refused := errors.AsType[*slowdoor.RefusedError](err); {
	case refused:
		refuseLogin(w, r, refusal, ways)
	case errors.Is(err, slowdoor.ErrIncomplete) && IsBrowser(r):
		Message(r, "invalid.title", "invalid.name").WithLinks(r, LoginLink(r, ways().LoginPage)).Write(w, r, http.StatusBadRequest)
	case errors.Is(err, slowdoor.ErrIncomplete):
		WriteDetail(w, http.StatusBadRequest, "A user name of at most 1 KiB is required.")
	case IsBrowser(r):
		Message(r, "busy.title", "busy.why").WithLinks(r, LoginLink(r, ways().LoginPage)).Write(w, r, http.StatusServiceUnavailable)
	default:
		Message(r, "busy.title", "busy.detail").Answer(w, r, http.StatusServiceUnavailable)
	}
}

func refuseLogin(w http.ResponseWriter, r *http.Request, refusal *slowdoor.RefusedError, ways func() WaysIn) {
	const status = http.StatusTooManyRequests
	SetRetryAfter(w, refusal.RetryAfter)
	switch say := LanguageOf(r); {
	case IsBrowser(r) && refusal.Challenge != nil:
		page := ChallengePage(r, refusal.Challenge, ways())
		if refusal.Rule != "" { // nobody knows when a signal will end
			page.Puzzle.NoScript += " " + say.Text("challenge.wait", "wait", say.Wait(refusal.RetryAfter))
		}
		page.Write(w, r, status)
	case IsBrowser(r):
		refusalPage(r, refusal, ways()).Write(w, r, status)
	case refusal.Challenge != nil:
		WriteChallenge(w, r, refusal, say.Text("challenge.program"))
	case refusal.Reason == slowdoor.ReasonBlocked && isGit(r):
		WriteText(w, r, status, say.Text("blocked.plain"))
	default:
		refuseProgram(w, r, status, refusal.RetryAfter)
	}
}

func refusalPage(r *http.Request, refusal *slowdoor.RefusedError, ways WaysIn) Page {
	say, back := LanguageOf(r), LoginLink(r, ways.LoginPage)
	switch refusal.Reason {
	case slowdoor.ReasonBlocked:
		// The wait of a denied address is made up, so none is shown.
		return BlockedPage(r)
	case slowdoor.ReasonBusy, slowdoor.ReasonFull, slowdoor.ReasonUnavailable:
		return Message(r, "busy.title", "busy.why").WithWait(r, refusal.RetryAfter).WithLinks(r, back)
	case slowdoor.ReasonLimited:
		return Message(r, "limit.title", "limit.why").WithWait(r, refusal.RetryAfter).WithLinks(r, AgainLink(r))
	default:
	}
	page := Message(r, "locked.title", "locked.why").WithWait(r, refusal.RetryAfter).WithLinks(r, back)
	if ways.Devices {
		page.Help = append(page.Help, say.Text("locked.device"))
	}
	if page.Form = ways.AskLink; page.Form == nil {
		page.Help = append(page.Help, say.Text("locked.operator"))
	}
	return page
}

// BlockedPage is for a user or an address that an operator has shut out.
func BlockedPage(r *http.Request) Page {
	return Message(r, "blocked.title", "blocked.why", "blocked.help").WithLinks(r)
}

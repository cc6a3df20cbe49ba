package demo

import (
	"fmt"
	"net/http"
	"net/netip"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/web"
)

// outlook says what the guard will do with this browser's next tries at the visitor's account.
func (a *sampleApp) outlook(r *http.Request) string {
	ip, _ := netip.ParseAddr(r.Header.Get("X-Real-Ip")) // the proxy has written it
	login := web.LoginFrom(r, clientip.Client{IP: ip})
	login.User = User
	a.stepUp.Offer(&login)

	status, err := a.guard.Check(r.Context(), login)
	more := fmt.Sprint(status.Remaining, " more wrong passwords")
	if status.Remaining == 1 {
		more = "1 more wrong password"
	}
	switch {
	case err != nil || status.Reason == slowdoor.ReasonBusy:
		return "The guard is still counting the last try."
	case status.Reason == slowdoor.ReasonChallenge && status.Rule == "":
		return "This browser is a stranger, and there is a wave. It will solve a challenge before each password is checked."
	case status.Reason == slowdoor.ReasonChallenge:
		return "This browser is a stranger, and strangers have used up their guesses at this name. It will solve a challenge first."
	case !status.Allowed:
		return "This browser is refused for " + web.InWords(status.RetryAfter) + ", even with the right password."
	case status.Lane == slowdoor.LaneDevice:
		return "This browser is a known device. After " + more + ", only its address can vouch for it."
	case status.Lane == slowdoor.LaneKnown:
		return "This browser is at a known address. After " + more + ", it counts as a stranger."
	}
	return "This browser is a stranger. After " + more + ", it is refused or challenged."
}

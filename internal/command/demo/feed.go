package demo

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

const feedLength = 60

// A feed is the guard's latest decisions, in plain words.
type feed struct {
	mu        sync.Mutex
	decisions []decision
}

type decision struct {
	Time     string
	Tone     string // a class in the style sheet
	Verdict  string
	Why      string
	User, IP string
	Lane     slowdoor.Lane
	Times    int // how many alike came in a row
}

func (f *feed) add(e slowdoor.Event) {
	d := decision{Time: e.Time.Format(time.TimeOnly), User: e.User, IP: e.IP.String(), Lane: e.Lane, Times: 1}
	if d.Tone, d.Verdict, d.Why = describe(e); d.Verdict == "" {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := len(f.decisions); n > 0 {
		if last := f.decisions[n-1]; last.Verdict == d.Verdict && last.Lane == d.Lane {
			if last.User != d.User {
				d.User = "several names"
			}
			if d.Times += last.Times; last.IP != d.IP {
				d.IP = "several addresses"
			}
			f.decisions = f.decisions[:n-1]
		}
	}
	f.decisions = append(f.decisions[max(0, len(f.decisions)-feedLength+1):], d)
}

func (f *feed) newestFirst() []decision {
	f.mu.Lock()
	defer f.mu.Unlock()
	decisions := slices.Clone(f.decisions)
	slices.Reverse(decisions)
	return decisions
}

func (f *feed) clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.decisions = nil
}

var causes = map[string]string{
	"user_ip":           "Too many wrong passwords for this name from this address.",
	"ip":                "Too many wrong passwords from this address.",
	"ip_slow":           "Too many wrong passwords from this address.",
	"subnet":            "Too many wrong passwords from this network.",
	"user":              "Strangers have used up their guesses at this name.",
	"user_suspect":      "Suspect addresses have used up their guesses at this name.",
	slowdoor.RuleRepeat: "The same wrong password keeps coming.",
}

var successReasons = map[slowdoor.Lane]string{
	slowdoor.LaneDevice: "This browser has signed in before, so what strangers do cannot lock it out.",
	slowdoor.LaneKnown:  "This address has signed in before, so what strangers do cannot lock it out.",
}

func describe(e slowdoor.Event) (tone, verdict, why string) {
	cause := cmp.Or(causes[e.Rule], "Too many wrong passwords.")
	switch {
	case e.Kind == slowdoor.EventLoginSucceeded:
		return "good", "Signed in", cmp.Or(successReasons[e.Lane], "The guard knows this browser and this address from now on.")
	case e.Kind == slowdoor.EventLoginFailed && e.Repeat:
		return "plain", "Same wrong password", "A repeat counts only once, so a phone with an old password locks nobody out."
	case e.Kind == slowdoor.EventLoginFailed:
		return "warn", "Wrong password", "The app checked it, and the guard counted it."
	case e.Kind == slowdoor.EventDemoted && e.Lane == slowdoor.LaneStranger:
		return "warn", "Address is now suspect", "It keeps failing, so it gets a smaller share of each name's guesses."
	case e.Kind == slowdoor.EventDemoted:
		return "warn", "No longer trusted", "Too many wrong passwords, even for the owner."
	case e.Kind == slowdoor.EventLocked:
		return "bad", "Locked", fmt.Sprintf("%s The next may come in %s.", cause, web.InWords(e.Wait))
	case e.Kind == slowdoor.EventLoginRefused && e.Reason == slowdoor.ReasonLocked:
		return "bad", "Refused", fmt.Sprintf("%s The app never saw this one. The wait is %s.", cause, web.InWords(e.Wait))
	case e.Kind == slowdoor.EventLoginRefused && e.Reason == slowdoor.ReasonChallenge:
		if e.Rule == "" {
			cause = "There is a wave."
		}
		return "bad", "Challenged", cause + " A browser solves the challenge and goes on. From a tool that runs no script, the app sees nothing."
	case e.Kind == slowdoor.EventStuffingDetected:
		return "bad", "A wave has started", "Strangers have failed about a hundred times, across all names. Until two hours after that stops, each of them is challenged."
	case e.Kind == slowdoor.EventSignalEnded && e.Signal == slowdoor.EventStuffingDetected:
		return "good", "The wave is over", "Strangers are no longer challenged."
	case e.Kind == slowdoor.EventLoginRefused:
		return "bad", "Refused", "The guard is " + string(e.Reason) + ". The app never saw this one."
	}
	return "", "", ""
}

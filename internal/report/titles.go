package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/history"
)

var titles = map[slowdoor.EventKind]string{
	slowdoor.EventSuspiciousSuccess: "Suspicious success",
	slowdoor.EventStuffingDetected:  "Credential stuffing",
	slowdoor.EventAccountAttacked:   "Account attacked",
	slowdoor.EventSprayDetected:     "Password spraying",

	slowdoor.EventLocked:         "Locked",
	slowdoor.EventLoginHeld:      "Held",
	slowdoor.EventLoginConfirmed: "Confirmed",

	slowdoor.EventReleased:       "Released",
	slowdoor.EventTrusted:        "Trusted",
	slowdoor.EventForgotten:      "Forgot",
	slowdoor.EventRevoked:        "Revoked for",
	slowdoor.EventUnlockLinkUsed: "Unlock link used by",
	history.UnlockLinkMade:       "Unlock link made for",
	history.Blocked:              "Blocked",
	history.Unblocked:            "Unblocked",
	history.LimitReset:           "Limit reset",
	history.RateChanged:          "Rate changed",
	history.RateRestored:         "Rate changed back",

	history.Started:              "Started",
	history.Stopped:              "Stopped",
	history.Lost:                 "History lost",
	slowdoor.EventStoreFailed:    "Store down",
	slowdoor.EventStoreRecovered: "Store back",
	slowdoor.EventStoreFull:      "Store full",
}

// KindTitle names a kind of event for people.
func KindTitle(kind slowdoor.EventKind) string {
	if title, ok := titles[kind]; ok {
		return title
	}
	return string(kind)
}

// Title says what happened, without whom it happened to.
func (e *Entry) Title() string {
	switch {
	case e.Kind == slowdoor.EventSignalEnded:
		return KindTitle(e.Signal) + " ended"
	case e.Kind == slowdoor.EventReleased && e.User == "" && e.IP == "" && e.Rule == "":
		return "Cleared all locks"
	case e.Kind == slowdoor.EventLocked && e.DryRun:
		return "Would have locked"
	}
	return KindTitle(e.Kind)
}

// Details is the rest of what an entry says, apart from whom and where it is about.
func (e *Entry) Details() string {
	var parts []string
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	add(e.Seconds > 0 && e.Signal == "", "for "+Length(time.Duration(e.Seconds)*time.Second))
	switch e.Kind {
	case slowdoor.EventReleased:
		add(true, Count(e.Count, "entry", "entries"))
	case slowdoor.EventForgotten:
		add(true, Count(e.Count, "device or address", "devices and addresses"))
	case history.Lost:
		add(true, Count(e.Count, "record", "records")+" could not be kept")
	default:
	}
	isLimit := e.Kind == history.LimitReset || e.Kind == history.RateChanged || e.Kind == history.RateRestored
	add(e.Rule != "" && isLimit, "limit "+e.Rule)
	add(e.Rule != "" && !isLimit, "rule "+e.Rule)
	add(e.Detail != "", e.Detail)
	add(e.Replica != "", "on "+e.Replica)
	add(e.From != "", "from "+e.From)
	return strings.Join(parts, ", ")
}

// Number groups the digits of a count.
func Number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Count is a number with its noun.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return Number(n) + " " + many
}

// Length says how long a span is, in its two largest units.
func Length(d time.Duration) string {
	if d < time.Minute {
		return Count(int(d/time.Second), "second", "seconds")
	}
	minutes := int(d.Round(time.Minute) / time.Minute)
	large, small := Count(minutes/60, "hour", "hours"), Count(minutes%60, "minute", "minutes")
	switch {
	case minutes < 60:
		return small
	case minutes >= 48*60:
		large, small = Count(minutes/(24*60), "day", "days"), Count(minutes/60%24, "hour", "hours")
	}
	if strings.HasPrefix(small, "0") {
		return large
	}
	return large + " " + small
}

// Caveats are the reasons why a report may not have all that happened, apart from its gaps.
func Caveats(partial bool, unreadable int) (sentences []string) {
	if partial {
		sentences = append(sentences, "The store is down, so this has only what this replica has not been able to write. The rest returns with the store.")
	}
	if unreadable > 0 {
		sentences = append(sentences, "This leaves out "+Count(unreadable, "record", "records")+" that could not be read: damaged, or written by a newer version.")
	}
	return sentences
}

// Omitted says how much of a section of the journal is not shown, if any.
func Omitted(shown, total, leftOut int) string {
	if shown >= total {
		return ""
	}
	text := "These are " + Number(shown) + " of " + Number(total) + "."
	if leftOut > 0 {
		text += " The journal had no room for " + Number(leftOut) + "."
	}
	return text
}

// IsOff is what to say in place of a report while history is off.
const IsOff = "History is off, so nothing is recorded. The setting history: 30d turns it on."

// WhyNot makes a sentence of a [history.ErrQuery].
func WhyNot(err error) string {
	return capitalized(strings.TrimPrefix(err.Error(), history.ErrQuery.Error()+": ")) + "."
}

package notice

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A message is a titled text for an operator, whichever way it is delivered. The text is
// plain, and may quote what a client has written. The title is one line, and must not.
type message struct{ title, text string }

// describe returns the message about a notice. It has no unlock link, since more people
// than the account's owner read it.
func describe(e *notice) message {
	var text strings.Builder
	line := func(name, value string, present bool) {
		if present {
			fmt.Fprintf(&text, "%-9s %s\n", name+":", value)
		}
	}
	site := e.siteName()
	if public := e.guard.Site.PublicURL; site == "" && public != nil {
		site = public.Hostname()
	}
	line("Time", e.Time.UTC().Format(time.RFC3339), true)
	line("Site", site, site != "")
	line("Guard", e.Guard, true)
	line("Signal", string(e.Signal), e.Signal != "")
	line("Evidence", e.Evidence, e.Evidence != "")
	line("Realm", strconv.Quote(e.Realm), e.Realm != "")
	line("User", strconv.Quote(e.User), e.User != "")
	line("From", cmp.Or(e.Source, e.IP.String()), e.Source != "" || e.IP.IsValid())
	line("Rule", e.Rule+", for "+web.InWords(e.Wait), e.Rule != "")
	line("Failures", strconv.Itoa(e.Count), e.Signal == "")
	return message{"slowdoor: " + headline(e) + e.atSite(), text.String()}
}

func headline(e *notice) string {
	switch {
	case e.topic == lock:
		return "a lock began"
	case e.topic == newDevice:
		return "a new device logged in after failures"
	case e.Kind == slowdoor.EventSignalEnded:
		return string(e.Signal) + " ended"
	}
	return string(e.Signal) + " started"
}

// atSite ends a title with the site's name, if it has one.
func (e *notice) atSite() string {
	if e.siteName() == "" {
		return ""
	}
	return " at " + e.siteName()
}

package dashboard

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/report"
	"github.com/slowdoor/slowdoor/internal/web"
)

var wording = template.FuncMap{"name": visible, "number": number, "count": count}

// A name is a user or an address, with the page about it if there is one.
type name struct{ Text, Link string }

// searchName links a text to the entries that contain it.
func (v *visit) searchName(text string) name {
	return name{text, v.Link("locks", "q", text, "all", "1")}
}

func (v *visit) userName(realm, user string) name {
	n := name{user, v.Link("user", "name", user, "realm", realm)}
	if ident.IsHidden(user) { // there is no name to look up, only its entries
		n = v.searchName(user)
	}
	if realm != "" {
		n.Text = realm + "/" + user
	}
	return n
}

// longestLabel is how many bytes of a name a guard's entries have.
const longestLabel = 64

// labelName links a user's name, as a guard's entries show it, to that user's page. It
// gives no link if the name may have been truncated or may start with a realm, since the
// link could then lead to someone else.
func (v *visit) labelName(text string) name {
	if len(text) > longestLabel-utf8.UTFMax || strings.Contains(text, "/") {
		return name{Text: text}
	}
	return v.userName("", text)
}

// visible quotes a name that has invisible or control characters, or space at either end.
func visible(name string) string {
	if strings.TrimSpace(name) != name || !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

var number, count = report.Number, report.Count

// A moment is a time to show, with the current time to measure it from.
type moment struct{ At, now time.Time }

func (v *visit) moment(at time.Time) moment { return moment{at.UTC(), v.app.Now()} }

func (v *visit) after(d time.Duration) moment { return v.moment(v.app.Now().Add(d)) }

// Left is a countdown, which the script carries on in the same form.
func (m moment) Left() string {
	s := max(0, web.Seconds(m.At.Sub(m.now)))
	switch {
	case s >= 48*3600:
		return fmt.Sprintf("%d days", s/(24*3600))
	case s >= 3600:
		return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return fmt.Sprintf("%d:%02d", s/60, s%60)
}

func (m moment) Ago() string {
	switch d := m.now.Sub(m.At); {
	case d < 2*time.Second:
		return "just now"
	case d < time.Minute:
		return fmt.Sprintf("%d s ago", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", d/(24*time.Hour))
	}
}

package dashboard

import (
	"net/url"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/app"
)

// A subject is whom a form is about. Each form carries its own, and an action reads nothing
// else. So neither a search field nor the page's URL can turn a button on someone else.
type subject struct {
	Site, Guard, Realm, User string
	IP                       string // an address, or for a block also a network or a range
	Device                   string

	// An entry's id, with its row's words and rule for the answer.
	Entry, Row, Rule string
}

func (s *subject) fields() map[string]*string {
	return map[string]*string{
		"site": &s.Site, "guard": &s.Guard, "realm": &s.Realm, "user": &s.User, "ip": &s.IP,
		"device": &s.Device, "entry": &s.Entry, "row": &s.Row, "rule": &s.Rule,
	}
}

// Encode returns the subject as a query string. Fields of their own would not keep every
// byte of a name.
func (s subject) Encode() string {
	values := url.Values{}
	for key, field := range s.fields() {
		if *field != "" {
			values.Set(key, *field)
		}
	}
	return values.Encode()
}

func decodeSubject(text string) (s subject) {
	values, _ := url.ParseQuery(text) // a bad one names nobody
	for key, field := range s.fields() {
		*field = values.Get(key)
	}
	return s
}

// String names the user, the address or both, for a sentence.
func (s subject) String() string {
	switch user := visible(withRealm(s.Realm, s.User)); {
	case s.User == "":
		return s.IP
	case s.IP == "":
		return user
	default:
		return user + " at " + s.IP
	}
}

var (
	errNoUser    = &app.Mistake{Text: "The form names no user."}
	errNoAddress = &app.Mistake{Text: "That is not an IP address."}
)

// resolve returns the guard and the login that a subject names. It has to have a user or an address.
func (v *visit) resolve(s subject) (g *app.Guard, login slowdoor.Login, err error) {
	if g, err = v.state.Guard(s.Site, s.Guard); err != nil {
		return nil, login, err
	}
	login = slowdoor.Login{Site: g.Site.Name, Realm: s.Realm, User: s.User}
	if s.IP == "" && s.User == "" {
		return nil, login, errNoUser
	}
	if s.IP != "" {
		if login.IP, err = clientip.Parse(s.IP); err != nil {
			return nil, login, errNoAddress
		}
	}
	return g, login, nil
}

// A button is a form that asks for one action on one subject.
type button struct {
	Do, Label string
	Spoken    string // for a screen reader, if the label does not name the subject
	Class     string
	Subject   subject
}

// An answer says what an action has done.
type answer struct {
	Tone   tone
	Text   string
	Secret string // an unlock link or token that it has made
	Meant  []name // the accounts that may have been meant instead
}

// A tone is a class in the style sheet.
type tone string

const (
	good    tone = "good"
	warning tone = "warn" // also for an action that has changed nothing, or perhaps for the wrong user
	bad     tone = "bad"
)

func changed(text string) answer { return answer{Tone: good, Text: text} }

func unchanged(text string) answer {
	return answer{Tone: warning, Text: "Nothing has changed. " + text}
}

// atGuard is " at the guard otp", or nothing if its site has no other guard.
func atGuard(g *app.Guard) string {
	if len(g.Site.Guards) == 1 {
		return ""
	}
	return " at the guard " + g.Settings.Name
}

// onSite is " on the site blog", or nothing for the top level.
func onSite(site string) string {
	if site == "" {
		return ""
	}
	return " on the site " + site
}

package learn

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
)

var (
	notASession = regexp.MustCompile(`(?i)[cx]srf|lang|locale|flash|messages|redirect|remember|test`)
	sessionName = regexp.MustCompile(`(?i)sess|sid|auth|logged|token`)
)

func hasCookie(cookies []*http.Cookie, name string) bool {
	return slices.ContainsFunc(cookies, func(c *http.Cookie) bool { return c.Name == name })
}

// sessionCookie returns the name of the cookie that most looks like the session
// that a login has begun, or "".
func sessionCookie(right *try) string {
	cookies := slices.DeleteFunc(right.answer.LiveCookies(), func(c *http.Cookie) bool { return notASession.MatchString(c.Name) })
	if len(cookies) == 0 {
		return ""
	}
	// One that outlives the browser may be set only with "remember me".
	score := func(c *http.Cookie) (n int) {
		for _, sign := range []bool{sessionName.MatchString(c.Name), c.MaxAge == 0 && c.Expires.IsZero(), c.HttpOnly} {
			if n *= 2; sign {
				n++
			}
		}
		return n
	}
	return slices.MaxFunc(cookies, func(a, b *http.Cookie) int { return cmp.Compare(score(a), score(b)) }).Name
}

func (t *try) redirect() string {
	if target := t.answer.Redirect(); target != nil {
		return target.Path
	}
	return ""
}

// newMember returns the name of a JSON member that only the right answer has, in quotes.
func newMember(wrong, right *try) string {
	var names []string
	for _, v := range credential.ListJSON(right.answer.Body) {
		if name := strconv.Quote(v.Source.Name[strings.LastIndex(v.Source.Name, ".")+1:]); !bytes.Contains(wrong.answer.Body, []byte(name)) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return slices.Min(names)
}

// proposeTests returns a login whose tests are the plainest that might tell the two answers apart.
func proposeTests(wrong, right *try, session string) gate.Login {
	var login gate.Login
	success := gate.Test{Status: []int{right.answer.Status}}
	if session != "" {
		success.Cookie = []gate.CookieGlob{gate.NewCookieGlob(session)}
	}
	switch member := newMember(wrong, right); {
	case wrong.answer.Status != right.answer.Status:
	case wrong.redirect() != right.redirect() && wrong.redirect() != "":
		login.Failure = gate.Tests{{Location: []gate.Glob{gate.NewGlob(wrong.redirect())}}}
	case member != "":
		success.Body = []string{member}
	}
	login.Success = gate.Tests{success}
	return login
}

// describe returns the settings, or else why the two logins do not give any.
func describe(wrong, right *try) (entry, problem string) {
	if right.answer.Status >= http.StatusBadRequest {
		return "", "That is no success either. Log in with the right password."
	}
	// Settings from the two in the wrong order would take every guess for a login.
	if wrong.redirect() != "" && sessionCookie(wrong) != "" && right.redirect() == "" && sessionCookie(right) == "" {
		return "", "That looks like a failure, and the login before it like a success. Taking this one for the wrong password. " +
			"Log out, and log in with the right one."
	}
	session := sessionCookie(right)
	login := proposeTests(wrong, right, session)
	if login.Judge(&wrong.answer) == gate.Success || login.Judge(&right.answer) != gate.Success {
		return "", "That looks like the wrong password's answer. Log in with the right one. " +
			"If that was it, write the entry by hand, with a body test."
	}

	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, "    "+format+"\n", args...) }
	fmt.Fprintf(&b, "logins:\n  - match: %s\n", scalar(right.route))
	if right.user == (credential.Source{}) {
		line("# No field looked like a user's name. If one is, add user, or no name has a ceiling.")
	} else {
		line("user: %s", scalar(right.user.String()))
	}
	line("secret: %s", scalar(right.secret.String()))
	if right.hasCSRF && wrong.answer.Status != http.StatusForbidden {
		line("neutral: {status: [403]} # a CSRF refusal")
	}

	for _, test := range login.Failure {
		line("failure: {location: %s}", scalar(test.Location[0].String()))
	}
	success := []string{fmt.Sprintf("status: [%d]", right.answer.Status)}
	if session != "" {
		success = append(success, "cookie: "+scalar(session))
	}
	for _, text := range login.Success[0].Body {
		success = append(success, "body: "+scalar(text))
	}
	line("success: {%s}", strings.Join(success, ", "))

	switch {
	case session == "":
	case right.hasCSRF && hasCookie(right.sent, session):
		line("# If the app says \"logged in\" to anyone with a session, and its CSRF check can do without one, add:")
		line("# drop_cookies: [%s]", scalar(session))
	default:
		line("drop_cookies: [%s]", scalar(session))
	}
	line("# If accounts can have a second factor, add a pending test for the answer that asks for it.")
	return b.String(), ""
}

var plainScalar = regexp.MustCompile(`^[\w/][\w/:. -]*[\w/]$`)

// scalar quotes a text if YAML needs that.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.Contains(text, ": ") {
		return text
	}
	return strconv.Quote(text)
}

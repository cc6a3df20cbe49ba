package learn

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

var staysSignedIn = regexp.MustCompile(`(?i)remember`)

// settleCookies finds out whether the app says "logged in" to anyone who has a
// session, which would earn them any name's trust. If so it drops the session's
// cookies, as far as the login works without them.
func (f *formLesson) settleCookies(login *loginEntry) {
	if strings.HasPrefix(login.user, "fixed:") {
		return // whoever has a session knows the only password
	}
	// The login that was seen did without the unsent ones, so they are safe to drop.
	var all, unsent []string
	for _, name := range f.sessionCandidates() {
		if glob := f.hide.cookie(name, f.right.host); !slices.Contains(all, glob) && !slices.ContainsFunc(f.right.cookies(), func(c *http.Cookie) bool { return c.Name != name && fits(glob, c.Name) }) {
			if all = append(all, glob); !f.right.sentCookie(name) {
				unsent = append(unsent, glob)
			}
		}
	}
	if len(all) == 0 {
		return
	}
	borrow := func(drop []string) *answer {
		return f.logIn(retry{cookies: maps.Clone(f.signedIn), values: f.wrongLogin(), drop: drop})
	}
	const danger = `says "logged in" to anyone who has a session, which would earn them any name's trust`

	if f.signedIn == nil {
		if login.drop = unsent; len(unsent) < len(all) {
			kept := only(all, func(glob string) bool { return !slices.Contains(unsent, glob) })
			f.entry.doubt("The login was not repeated, so it is not known whether the app " + danger + ". " +
				"If it does, and the login works without " + strings.Join(kept, " and ") + ", add that to drop_cookies.")
		}
		return
	}
	borrowed := borrow(nil)
	if f.isRefusal(borrowed) {
		f.ruleOut(borrowed)
		return
	}
	login.explain("drop_cookies", "With a session the app does not refuse a wrong password as usual, which could earn its holder any name's trust.")
	if len(unsent) == len(all) {
		login.drop = all
	} else if without := f.logIn(retry{drop: all}); f.getsIn(without) {
		login.drop, f.rights = all, append(f.rights, without)
	} else {
		login.drop = unsent
	}
	if len(login.drop) > 0 {
		borrowed = borrow(login.drop)
	}
	if !f.ruleOut(borrowed) {
		f.entry.doubt("The app " + danger + ", and the login does not work without the session's cookie. " +
			"Make the app check the password in every login, or let its CSRF check use a cookie of its own and add the session's to drop_cookies.")
	}
}

// sessionCandidates returns the names of the cookies that may keep a client logged in.
func (f *formLesson) sessionCandidates() (names []string) {
	mayBe := func(name string) bool { return !notASession.MatchString(name) || staysSignedIn.MatchString(name) }
	for _, a := range f.rights {
		for _, c := range a.LiveCookies() {
			names = append(names, c.Name)
		}
	}
	if !slices.ContainsFunc(names, func(name string) bool { return !notASession.MatchString(name) }) {
		// The app has promoted the session that the client already had.
		for _, c := range f.right.cookies() {
			if f.signedIn[c.Name] != "" || f.signedIn == nil && sessionName.MatchString(c.Name) {
				names = append(names, c.Name)
			}
		}
	}
	slices.Sort(names)
	return only(slices.Compact(names), mayBe)
}

// isRefusal reports whether an answer is the one that the wrong password got.
func (f *formLesson) isRefusal(a *answer) bool {
	wrong := f.wrong.answer
	return a != nil && a.Status == wrong.Status && a.redirectPath() == wrong.redirectPath() && !f.getsIn(a) &&
		(a.Status != f.right.answer.Status || f.signsOfRefusal(a) >= f.signsOfRefusal(wrong))
}

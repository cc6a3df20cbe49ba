package learn

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// otherStatuses are the usual answers to a request whose credentials were not refused.
var otherStatuses = []int{200, 201, 202, 204, 206, 207, 301, 302, 303, 304, 307, 308, 400, 403, 404, 405, 409, 412, 415, 416, 422, 423}

// basicEntry covers every method and path, since a client sends Basic with every request.
func (l *lesson) basicEntry() *entry {
	name, password, _ := l.right.request().BasicAuth()
	everywhere := &loginEntry{match: []string{"* /"}, user: "basic", names: namePattern(name, untried)}
	e := &entry{logins: []*loginEntry{everywhere}, hasNames: true}
	if everywhere.verify = l.findVerify(); everywhere.verify != "" {
		if l.app != nil {
			getsIn := l.getsInAt(everywhere.verify)
			everywhere.names = namePattern(name, func(name string) bool { return getsIn(basicAuth(name, password)) })
			e.onlyBasic = getsIn(underAnotherScheme(name, password))
		}
		return e
	}

	// A page that ignores Basic answers any password with 200, so only the route
	// that was seen can tell a success.
	wrong := l.wrong.answer
	seen := &loginEntry{match: []string{l.hide.route(l.right)}, user: "basic", names: everywhere.names}
	known := &evidence{rights: []*answer{l.right.answer}, wrongs: []*answer{wrong}}
	best, _ := known.choose(l.propose(l.pair, known, l.hide))
	e.logins = []*loginEntry{seen, everywhere}
	if wrong.Status < http.StatusBadRequest {
		everywhere.setTests(best, wrong)
		e.logins = e.logins[1:]
		e.doubt("The app does not answer wrong Basic credentials with 401. Any answer that fails the success test counts as a wrong password, also on pages that ignore Basic.")
		return e
	}

	seen.success = test{status: l.right.answer.Status}.String()
	others := only(otherStatuses, func(status int) bool { return status != wrong.Status })
	everywhere.pending = statusTest(others)
	seen.pending = statusTest(only(others, func(status int) bool { return status != l.right.answer.Status }))
	everywhere.explain("pending", "Elsewhere only a refusal counts, and nothing earns trust.")
	e.doubt("No page was found that answers a GET with 401 for a wrong password and 200 for a right one. Only " + seen.match[0] +
		" earns trust, and must never give that answer to a wrong password. If there is such a page, write one login with verify: {get: PATH}.")
	return e
}

func statusTest(statuses []int) string {
	var texts []string
	for _, status := range statuses {
		texts = append(texts, strconv.Itoa(status))
	}
	return "{status: [" + strings.Join(texts, ", ") + "]}"
}

// addBasic adds a login if an app with a form also takes the password as Basic.
func (f *formLesson) addBasic(form *loginEntry) {
	if f.signedIn == nil || len(f.secrets) > 1 || f.right.authorization() != "" {
		return
	}
	name, password := f.right.value(f.user), f.right.value(f.secret())
	right, wrong := basicAuth(name, password), basicAuth(madeUpName(name), f.wrong.value(f.secret()))
	login := &loginEntry{match: []string{"* /"}, user: "basic", names: form.names}
	login.verify = f.askForVerify(right, wrong)
	getsIn := f.getsInAt(login.verify)
	if login.verify == "" {
		// With no 401 to go by, the cookie that only a login sets will do.
		best, _ := f.best()
		page := &url.URL{Path: f.right.target.Path}
		getsIn = func(authorization string) bool { return best.passes(f.askWithBasic(page, authorization)) }
		if !best.byOwnCookie || !f.isAnyones(page) || !getsIn(right) || getsIn(wrong) {
			return
		}
		login.success, login.drop = best.success.String(), []string{best.success.cookie}
		login.drill = []string{"request: " + scalar("GET "+page.EscapedPath())}
	}
	login.explain("match", "The app takes the same password as Basic.")
	f.entry.logins = append(f.entry.logins, login)
	f.entry.onlyBasic = getsIn(underAnotherScheme(name, password))
}

// getsInAt returns a function that tries a value of Authorization at the path for verify.
func (l *lesson) getsInAt(path string) func(authorization string) bool {
	page, _ := url.Parse(path) // it was made from a URL
	return func(authorization string) bool { return l.askWithBasic(page, authorization).Status == http.StatusOK }
}

// isAnyones reports whether an address has nothing of one user's in it.
func (l *lesson) isAnyones(u *url.URL) bool {
	return u.Path == l.hide.path(u.Path, "*") && !slices.ContainsFunc(strings.Split(u.Path, "/"), l.hide.hides) && u.RawQuery == ""
}

// findVerify returns a path that tells right credentials from wrong ones for any user, or "".
func (l *lesson) findVerify() string {
	wrong, right := l.wrong, l.right
	switch {
	case l.app != nil:
		return l.askForVerify(right.authorization(), wrong.authorization())
	case wrong.method == http.MethodGet && right.method == http.MethodGet && wrong.target.Path == right.target.Path && l.isAnyones(right.target) &&
		wrong.answer.Status == http.StatusUnauthorized && right.answer.Status == http.StatusOK:
		return right.target.EscapedPath()
	}
	return ""
}

// askForVerify is findVerify by trying two values of Authorization.
func (l *lesson) askForVerify(right, wrong string) string {
	// The root comes first, as the page that every user is most likely allowed to see.
	for _, path := range slices.Compact([]string{"/", l.right.target.Path}) {
		answers := l.app.get(&url.URL{Path: path}, right, jar{})
		if len(answers) == 0 {
			continue
		}
		last := answers[len(answers)-1]
		if target := last.Request.URL; last.Status == http.StatusOK && l.isAnyones(target) && l.askWithBasic(target, wrong).Status == http.StatusUnauthorized {
			return target.EscapedPath()
		}
	}
	return ""
}

func basicAuth(name, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
}

// underAnotherScheme is for an app that skips the first word, or six characters, unread.
func underAnotherScheme(name, password string) string {
	return strings.Replace(basicAuth(name, password), "Basic", "Token", 1)
}

// askWithBasic asks as verify would. The status is zero if there is no answer.
func (l *lesson) askWithBasic(target *url.URL, authorization string) *answer {
	question := &submission{method: http.MethodGet, target: target, header: http.Header{"Authorization": {authorization}}}
	if a := l.app.send(question, jar{}, nil); a != nil {
		return a
	}
	return &answer{}
}

package learn

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
)

// A formLesson works out the entry for a login that has fields, in a form, in JSON or in the query.
type formLesson struct {
	*lesson
	evidence
	entry *entry
	user  credential.Source

	// signedIn is the cookies of a session of learn's own. It is nil if the login could not be repeated.
	signedIn jar
}

func (l *lesson) formEntry() *entry {
	f := &formLesson{lesson: l, entry: &entry{}, evidence: evidence{rights: []*answer{l.right.answer}, wrongs: []*answer{l.wrong.answer}}}
	f.fetchForm()
	step, stepName := l.nameStep(l.pair, l.User)
	guess := l.findName(l.pair, l.User)
	if len(guess.fields) > 0 {
		step = nil
	}
	if step == nil {
		f.repeatLogin()
	}

	login := &loginEntry{match: l.matchRoutes()}
	f.entry.logins = []*loginEntry{login}
	f.settleName(login, guess, step, stepName)
	f.addOtherPaths(login)
	f.settleSecrets(login)
	if step == nil {
		f.settleCookies(login)
	}
	f.settleTests(login)
	if typed := f.right.value(f.user); typed != "" {
		// These come last, since their failures might set off a lockout in the app.
		login.names = namePattern(typed, f.acceptsName)
		f.addBasic(login)
	}
	login.drill = f.drillHints()
	if step != nil {
		login.drill = []string{"skip: the name is sent on an earlier page"}
	}
	return f.entry
}

// fetchForm looks for the form of a login that a script has posted without getting it first.
func (f *formLesson) fetchForm() {
	if f.form != nil || f.app == nil || f.right.method == http.MethodGet {
		return
	}
	for _, a := range f.app.get(&url.URL{Path: f.right.target.Path}, "", jar{}) {
		f.forms = append(f.forms, a.forms...)
	}
	if p := f.pairUp(f.wrong, f.right); p != nil {
		f.pair = p
		f.hide = append(f.hide, p.redactor(f.history, f.User)...)
	}
}

// best returns the most reliable proposal that fits all the answers so far.
func (f *formLesson) best() (proposal, bool) {
	return f.choose(f.propose(f.pair, &f.evidence, f.hide))
}

// getsIn reports whether the answer to a retry is the one that the right password got.
func (f *formLesson) getsIn(a *answer) bool {
	p, _ := f.best()
	return a != nil && a.Status == f.right.answer.Status && p.passes(a)
}

// ruleOut adds an answer that must not pass for a success. It returns false, and
// leaves the answer out, if no test can tell it from one.
func (f *formLesson) ruleOut(a *answer) bool {
	if a == nil {
		return true
	}
	f.wrongs = append(f.wrongs, a)
	_, possible := f.best()
	if !possible {
		f.wrongs = f.wrongs[:len(f.wrongs)-1]
	}
	return possible
}

func (f *formLesson) repeatLogin() {
	if f.app == nil {
		return
	}
	cookies := jar{}
	if a := f.logIn(retry{cookies: cookies, remember: true}); f.getsIn(a) {
		f.signedIn, f.rights = cookies, append(f.rights, a)
	}
}

// madeUpName is like the one that was typed, but nobody's, so that its failures lock no account.
func madeUpName(typed string) string {
	name := "slowdoor" + strings.ToLower(rand.Text()[:6])
	if strings.Contains(typed, "@") {
		return name + "@example.invalid"
	}
	return name
}

// wrongLogin returns the values for a stranger's login with the wrong password.
func (f *formLesson) wrongLogin() map[credential.Source]string {
	values := map[credential.Source]string{}
	for _, secret := range f.secrets {
		values[secret] = f.wrong.value(secret)
	}
	if typed := f.right.value(f.user); typed != "" {
		values[f.user] = madeUpName(typed)
	}
	return values
}

func (f *formLesson) settleSecrets(login *loginEntry) {
	for _, secret := range slices.Concat(f.secrets, f.otherTyped(f.user)) {
		login.secrets = append(login.secrets, secret.String())
	}
	if len(f.secrets) > 1 {
		f.entry.doubt("Any of " + strings.Join(login.secrets, ", ") + " may be the password, so every request to this route must have them all. " +
			"Keep the right one in secret, and add when: {FIELD: .} for it.")
		return
	}
	if f.byName {
		f.entry.doubt("More than what was typed was needed to find the password: " + f.secret().String() + " was chosen for what the field is called.")
	}
	login.when = []string{f.secret().String()}
	// Where one script serves the whole app, some other form may have a password and no name.
	if f.right.value(f.user) != "" && f.sharesItsRoute(login.match, f.user) {
		login.when = append(login.when, f.user.String())
	}
}

// csrfStatuses are what frameworks answer when a token is missing. 419 is Laravel's.
var csrfStatuses = []int{http.StatusForbidden, 419}

// settleTests tries the wrong password as an attacker would send it, and writes
// the tests that tell all the answers so far apart.
func (f *formLesson) settleTests(login *loginEntry) {
	wrong := f.wrong.answer
	var bare *answer
	if f.app != nil {
		values := f.wrongLogin()
		delete(values, f.user)
		if bare = f.app.send(f.right.with(values), jar{}, nil); !f.ruleOut(bare) {
			f.entry.doubt("A wrong password sent with no cookies gets an answer that passes for a success, so such guesses are NOT counted. Add a failure test for it.")
		}
	}
	if fields, headers := f.tokens(); bare != nil && len(fields)+len(headers) > 0 && bare.Status != wrong.Status && slices.Contains(csrfStatuses, bare.Status) {
		login.neutral = test{status: bare.Status}.String()
		login.explain("neutral", "A CSRF refusal, which comes before the password is checked.")
	}
	if f.signedIn != nil && wrong.Redirect() != nil {
		// Some apps send a failure back to wherever the client says it has come from.
		home := &url.URL{Scheme: "http", Host: f.right.host, Path: cmp.Or(f.right.answer.redirectPath(), "/")}
		if !f.ruleOut(f.logIn(retry{values: f.wrongLogin(), referer: home.String(), drop: login.drop})) {
			f.entry.doubt("A wrong password leads back to the page in Referer, and then passes for a success, so such guesses are NOT counted. " +
				"The app's answer needs something else to tell them apart, such as a cookie.")
		}
	}

	best, _ := f.best()
	login.setTests(best, wrong)
	switch {
	case best.weak && best.success.cookie == "":
		f.entry.doubt("Only the failure has a text of its own, so any other error page would pass for a success. Add a body that only a logged-in user gets to success.")
	case best.weak && bare == nil:
		f.entry.doubt("Only a cookie that visitors also get tells a success. Check that a wrong password sent with no cookies does not get it too.")
	case !best.byOwnCookie && len(best.success.bodies) == 0 && coversEveryPath(login.match):
		f.entry.doubt("match covers every path, and no cookie of its own marks a success. Another page that answers the same way to these fields would earn trust; narrow match if there is one.")
	}
}

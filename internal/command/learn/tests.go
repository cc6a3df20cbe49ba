package learn

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor/internal/gate"
)

// A test is one of a login's tests, as it is written.
type test struct {
	status           int
	cookie, header   string
	location, bodies []string
}

func (t test) isEmpty() bool { return t.String() == "{}" }

func (t test) String() string {
	var parts []string
	if t.status != 0 {
		parts = append(parts, "status: ["+strconv.Itoa(t.status)+"]")
	}
	add := func(key string, values ...string) {
		if len(values) > 0 && values[0] != "" {
			parts = append(parts, key+": "+oneOrList(values))
		}
	}
	add("cookie", t.cookie)
	add("header", t.header)
	add("location", t.location...)
	add("body", t.bodies...)
	return "{" + strings.Join(parts, ", ") + "}"
}

func (t test) compile() gate.Tests {
	if t.isEmpty() {
		return nil
	}
	compiled := gate.Test{Body: t.bodies}
	if t.status != 0 {
		compiled.Status = []int{t.status}
	}
	if t.cookie != "" {
		compiled.Cookie = []gate.CookieGlob{gate.NewCookieGlob(t.cookie)}
	}
	if t.header != "" {
		compiled.Header = map[string]gate.Glob{t.header: gate.NewGlob("*")}
	}
	for _, location := range t.location {
		compiled.Location = append(compiled.Location, gate.NewGlob(location))
	}
	return gate.Tests{compiled}
}

// A proposal is a way to tell a right password's answer from all others.
type proposal struct {
	success, failure test

	// byOwnCookie is set if success is a cookie that only a login has been seen to set.
	byOwnCookie bool
	// weak is set if every answer but a known failure would pass for a success.
	weak bool
}

func (p proposal) passes(a *answer) bool {
	login := gate.Login{Success: p.success.compile(), Failure: p.failure.compile()}
	return login.Judge(&a.Answer) == gate.Success
}

// evidence is the answers whose meaning is known. The operator's own come first.
type evidence struct {
	rights, wrongs []*answer
}

// choose returns the first proposal that judges all the answers rightly.
func (e *evidence) choose(proposals []proposal) (proposal, bool) {
	for _, p := range proposals {
		if len(only(e.rights, p.passes)) == len(e.rights) && !slices.ContainsFunc(e.wrongs, p.passes) {
			return p, true
		}
	}
	return proposal{}, false
}

// propose returns the ways that might tell the answers apart, the most reliable first.
func (h *history) propose(p *pair, e *evidence, hide redactor) (proposals []proposal) {
	right, wrong := e.rights[0], e.wrongs[0]
	var renewed string // a cookie that visitors also have, and that the login has set anew
	for _, name := range sessionCookies(right, wrong) {
		glob := hide.cookie(name, p.right.host)
		if !h.seenBefore(glob, p.right) {
			proposals = append(proposals, proposal{success: test{cookie: glob}, byOwnCookie: true})
		}
		renewed = cmp.Or(renewed, glob)
	}

	var plain []proposal
	for _, text := range jsonMarks(right, wrong, hide) {
		plain = append(plain, proposal{success: test{status: right.Status, bodies: []string{text}}})
	}
	for _, name := range slices.Sorted(maps.Keys(right.Header)) {
		if tokenHeader.MatchString(name) && wrong.Header.Get(name) == "" {
			plain = append(plain, proposal{success: test{status: right.Status, header: name}})
		}
	}
	var sentBack []string
	for _, a := range e.wrongs {
		if location := failureLocation(a, right, hide); location != "" && !slices.Contains(sentBack, location) {
			sentBack = append(sentBack, location)
		}
	}
	if right.Status != wrong.Status || right.Redirect() == nil && wrong.Redirect() != nil {
		plain = append(plain, proposal{success: test{status: right.Status}})
	}
	if len(sentBack) > 0 {
		plain = append(plain, proposal{success: test{status: right.Status}, failure: test{location: sentBack}})
	}
	if refusal := refusalTexts(p, right, wrong, hide); right.Redirect() == nil {
		if word := wordOnlyIn(right, wrong, successWords, hide); word != "" {
			plain = append(plain, proposal{success: test{status: right.Status, bodies: []string{word}}, failure: test{bodies: refusal}})
		}
		if len(refusal) > 0 {
			plain = append(plain, proposal{success: test{status: right.Status}, failure: test{bodies: refusal}, weak: true})
		}
	}

	if renewed != "" {
		for _, withCookie := range plain {
			withCookie.success.cookie = renewed
			proposals = append(proposals, withCookie)
		}
		// The wrong password may have lacked it only because the client already had one.
		plain = append(plain, proposal{success: test{status: right.Status, cookie: renewed}, weak: true})
	}
	return append(proposals, plain...)
}

// seenBefore reports whether a cookie that fits a glob was about before a request had its answer.
func (h *history) seenBefore(glob string, s *submission) bool {
	for name, order := range h.cookies {
		if fits(glob, name) && (order < s.order || s.sentCookie(name)) {
			return true
		}
	}
	return false
}

var (
	notASession = regexp.MustCompile(`(?i)[cx]srf|lang|locale|flash|messages|notice|redirect|remember|test|attempts|fail|captcha|theme|settings|prefs`)
	sessionName = regexp.MustCompile(`(?i)sess|sid|auth|logged|login|token|user_?id`)
	tokenHeader = regexp.MustCompile(`^Authorization$|(Auth|Access|Session|Subject)-?(Token|Id)$|^X-Token$`)
)

// sessionCookies returns the names of the cookies that the right answer sets and
// the wrong one does not, the most like a session first.
func sessionCookies(right, wrong *answer) (names []string) {
	cookies := only(right.LiveCookies(), func(c *http.Cookie) bool { return !notASession.MatchString(c.Name) })
	score := func(c *http.Cookie) (n int) {
		// One that outlives the browser may be set only with "remember me".
		for _, sign := range []bool{sessionName.MatchString(c.Name), c.MaxAge == 0 && c.Expires.IsZero(), c.HttpOnly} {
			if n *= 2; sign {
				n++
			}
		}
		return n
	}
	slices.SortStableFunc(cookies, func(a, b *http.Cookie) int { return cmp.Compare(score(b), score(a)) })
	for _, c := range cookies {
		if !wrong.setsCookie(c.Name) && !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (m member) isBlank() bool {
	return m.value == "" || !m.isText && slices.Contains([]string{"null", "false", "[]"}, m.value)
}

// newMembers returns the JSON members that only one of two answers has filled in.
func newMembers(a, other *answer) []member {
	return only(a.members, func(m member) bool {
		return !m.isBlank() && !slices.ContainsFunc(other.members, func(o member) bool { return o.path == m.path && !o.isBlank() })
	})
}

var (
	successValue = regexp.MustCompile(`(?i)^(true|false|0|1|200|ok|pass|success(ful)?|succeeded|authenticated)$`)
	successWords = regexp.MustCompile(`(?i)\b((log|sign)[ _-]?(out|off)|welcome|success(ful(ly)?)?|logged in|signed in)\b|^ok\b`)
	refusalWords = regexp.MustCompile(`(?i)\b(invalid|incorrect|wrong|fail(s|ed|ure)?|denied|unauthori[sz]ed|errors?|bad)\b`)
)

// jsonMarks returns pieces of the right answer's JSON that the wrong one lacks. Each
// has a member's name and its colon, which no name that the app repeats can imitate.
func jsonMarks(right, wrong *answer, hide redactor) (marks []string) {
	find := func(m member, value string) {
		if looksRandom(m.name) || hide.hides(m.name) || hide.hides(value) {
			return
		}
		pattern := regexp.MustCompile(regexp.QuoteMeta(strconv.Quote(m.name)) + `\s*:\s*"?` + regexp.QuoteMeta(value) + `"?`)
		if mark := string(pattern.Find(right.Body)); mark != "" {
			marks = append(marks, mark)
		}
	}
	fresh := newMembers(right, wrong)
	for _, m := range only(fresh, func(m member) bool { return looksRandom(m.value) }) {
		find(m, "")
	}
	for _, m := range right.members {
		if successValue.MatchString(m.value) && slices.ContainsFunc(wrong.members, func(w member) bool { return w.path == m.path && w.value != m.value }) {
			find(m, m.value)
		}
	}
	for _, m := range only(fresh, func(m member) bool { return !refusalWords.MatchString(m.name) }) {
		find(m, "")
	}
	return marks
}

// failureLocation returns a glob for where a wrong answer leads and the right one does not, or "".
func failureLocation(wrong, right *answer, hide redactor) string {
	target := wrong.Redirect()
	if target == nil {
		return ""
	}
	path := hide.path(target.Path, "*")
	if target.Path != right.redirectPath() {
		return path
	}
	names := slices.Sorted(maps.Keys(target.Query()))
	names = only(names, func(name string) bool {
		return !right.Redirect().Query().Has(name) && !hide.hides(name) && !looksRandom(name)
	})
	if len(names) == 0 {
		return ""
	}
	return path + "?*" + names[0] + "*"
}

var passwordType = regexp.MustCompile(`(?i)type=["']?password["']?`)

// refusalTexts returns texts that only the wrong answer has. The form's input is
// better than a word, since it is there in every language.
func refusalTexts(p *pair, right, wrong *answer, hide redactor) []string {
	if text := passwordType.Find(wrong.Body); wrong.loginForm(p.secret().Name) != nil && text != nil && !bytes.Contains(right.Body, text) {
		return []string{string(text)}
	}
	if word := wordOnlyIn(wrong, right, refusalWords, hide); word != "" && !right.asksForAPassword() && !refusalWords.Match(right.Body) {
		return []string{word}
	}
	return nil
}

func wordOnlyIn(a, other *answer, words *regexp.Regexp, hide redactor) string {
	for _, word := range words.FindAll(a.Body, -1) {
		if !bytes.Contains(other.Body, word) && !hide.hides(string(word)) {
			return string(word)
		}
	}
	return ""
}

var refusalTarget = regexp.MustCompile(`(?i)err|fail|invalid|denied|wrong|(log|sign)[_-]?in/?($|\?|\.)`)

// signsOfRefusal counts what suggests that an answer has turned a login down.
func (p *pair) signsOfRefusal(a *answer) (n int) {
	target := a.Redirect()
	for _, sign := range []bool{
		a.Status >= http.StatusBadRequest,
		target == nil && a.loginForm(p.secret().Name) != nil,
		target == nil && len(a.members) == 0 && refusalWords.Match(a.text) && !successWords.Match(a.text),
		target != nil && target.Path != "/" && (target.Path == p.right.target.Path || p.form != nil && target.Path == p.form.page.Path),
		target != nil && refusalTarget.MatchString(target.RequestURI()),
		slices.ContainsFunc(a.members, func(m member) bool {
			if refusalWords.MatchString(m.name) {
				return !m.isBlank() && m.value != "0"
			}
			return m.isText && refusalWords.MatchString(m.value) || m.value == "false" && successValue.MatchString(m.name)
		}),
	} {
		if sign {
			n++
		}
	}
	return n
}

// seemsBackwards reports whether the second of a pair looks more like a failure
// than the first. Settings from that would take every guess for a login.
func (p *pair) seemsBackwards() bool {
	first, second := p.wrong.answer, p.right.answer
	gained, lost := len(sessionCookies(second, first)) > 0, len(sessionCookies(first, second)) > 0
	return second.Status >= http.StatusBadRequest ||
		second.Redirect() == nil && second.loginForm(p.secret().Name) != nil && !gained ||
		p.signsOfRefusal(second) > p.signsOfRefusal(first) && (!gained || second.asksForAPassword()) ||
		first.Redirect() != nil && second.Redirect() == nil && lost && !gained
}

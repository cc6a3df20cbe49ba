package learn

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
)

// notAName matches what a form sends for a box, a button or the page to go to.
var notAName = regexp.MustCompile(`(?i)^(on|off|yes|no|true|false|[01]|log[ _-]?(in|on)|sign[ _-]?in|submit|password|(https?:/)?/.*)$`)

// nameCandidates returns the fields that may be the user's name, going by their
// values: it stays the same, and the app had not handed it out.
func (h *history) nameCandidates(p *pair) []field {
	return only(p.right.fields, func(f field) bool {
		from, handedOut := h.handedOut(f.value, p.wrong)
		// An app may show a name that it remembers, or that an earlier step has sent.
		isToken := handedOut && (looksRandom(f.value) || from.kind == inInput && !h.typedEarlier(f.value, p.wrong))
		return f.value != "" && f.value == p.wrong.value(f.source) && !slices.Contains(p.secrets, f.source) &&
			!isToken && !notAName.MatchString(f.value)
	})
}

// typedEarlier reports whether the client had sent a value before the app ever showed it.
func (h *history) typedEarlier(value string, login *submission) bool {
	for _, list := range h.routes {
		for _, s := range list {
			if _, handedOut := h.handedOut(value, s); s.order >= login.order || handedOut {
				continue
			}
			shown := h.formOf(s)
			if slices.ContainsFunc(s.fields, func(f field) bool {
				if shown == nil {
					return f.value == value && f.source.Kind != credential.Query
				}
				in, _ := shown.input(f.source.Name)
				return f.value == value && in.isTyped()
			}) {
				return true
			}
		}
	}
	return false
}

// A nameGuess is the fields that may hold the user's name, the likeliest first.
type nameGuess struct {
	fields []field
	sure   bool // they were typed into the form, or --user has settled it
	byName bool // a field's name has broken a tie
}

// findName has no fields if the login seems to have no name.
func (h *history) findName(p *pair, user string) nameGuess {
	filled := only(p.right.fields, func(f field) bool { return f.value != "" && !slices.Contains(p.secrets, f.source) })
	candidates := h.nameCandidates(p)
	inputOf := func(f field) (in input) {
		if p.form != nil {
			in, _ = p.form.input(f.source.Name)
		}
		return in
	}
	typed := only(filled, func(f field) bool { return inputOf(f).isTyped() && !inputOf(f).isPassword() })

	var guess nameGuess
	switch {
	case user != "":
		guess = nameGuess{fields: only(filled, func(f field) bool { return strings.EqualFold(strings.TrimSpace(f.value), user) }), sure: true}
	case len(typed) > 0:
		// One that changes is a captcha's answer or a code, unless it is the only one.
		guess = nameGuess{fields: narrow(typed, func(f field) bool { return slices.Contains(candidates, f) })}
		guess.fields = narrow(guess.fields, func(f field) bool { return strings.Contains(inputOf(f).autocomplete, "username") })
		guess.sure = len(guess.fields) == 1 && slices.Contains(candidates, guess.fields[0])
	case p.form != nil:
		guess.fields = only(candidates, func(f field) bool {
			_, isInput := p.form.input(f.source.Name)
			return !isInput && f.source.Kind == p.secret().Kind || h.typedEarlier(f.value, p.wrong)
		})
	case len(candidates) > 0:
		guess.fields = candidates
	default:
		// The name may have been mistyped along with the password.
		guess.fields = only(filled, func(f field) bool {
			return !notAName.MatchString(f.value) && !looksRandom(f.value) && userNames[0].MatchString(f.source.Name)
		})
		guess.byName = len(guess.fields) > 0
	}

	all := guess.fields
	best := narrow(all, func(f field) bool { return f.source.Kind == p.secret().Kind })
	best = narrow(best, func(f field) bool { return !looksRandom(f.value) })
	best = narrow(best, func(f field) bool { return strings.Contains(f.value, "@") })
	for _, name := range userNames {
		tied := len(best)
		best = narrow(best, func(f field) bool { return name.MatchString(f.source.Name) })
		guess.byName = guess.byName || len(best) < tied
	}
	guess.fields = slices.Concat(best, only(all, func(f field) bool { return !slices.Contains(best, f) }))
	return guess
}

// nameStep returns the submission that gave the name on a page before the
// password's, and the field that had it.
func (h *history) nameStep(p *pair, user string) (step *submission, name field) {
	for _, list := range h.routes {
		for _, s := range list {
			if s.order > p.right.order || s.method == http.MethodGet || s.value(p.secret()) != "" || step != nil && s.order < step.order {
				continue
			}
			shown := h.formOf(s)
			leadsOn := s.answer.loginForm(p.secret().Name) != nil || s.answer.redirectPath() == p.right.target.Path ||
				p.form != nil && s.answer.redirectPath() == p.form.page.Path
			names := only(s.fields, func(f field) bool {
				if user != "" {
					return strings.EqualFold(strings.TrimSpace(f.value), user)
				}
				if shown == nil {
					_, handedOut := h.handedOut(f.value, s)
					return leadsOn && !handedOut && (strings.Contains(f.value, "@") || userNames[1].MatchString(f.source.Name))
				}
				// A search box beside the password's form is no step before it.
				in, _ := shown.input(f.source.Name)
				beside := slices.ContainsFunc(h.forms, func(other *form) bool {
					return other.page == shown.page && slices.ContainsFunc(other.inputs, input.isPassword)
				})
				return leadsOn && !beside && in.isTyped() && in.kind != "search" && f.value != ""
			})
			if len(names) > 0 {
				step, name = s, names[0]
			}
		}
	}
	return step, name
}

var eitherName = regexp.MustCompile(`(?i)(name|user|login)\s*(or|/)\s*e-?mail|e-?mail(\s+address)?\s*(or|/)\s*(user|name|login)`)

func (f *formLesson) settleName(login *loginEntry, guess nameGuess, step *submission, stepName field) {
	names := guess.fields
	if f.signedIn != nil && !guess.sure {
		// A field that the login works without, whatever it says, is not the name.
		const maxTries = 3
		for try := 0; try < maxTries && len(names) > 0 && !userNames[0].MatchString(names[0].source.Name); try++ {
			if !f.getsIn(f.logIn(retry{values: map[credential.Source]string{names[0].source: madeUpName(names[0].value)}})) {
				break
			}
			names = names[1:]
		}
	}

	switch {
	case step != nil:
		f.writeNameStep(login, step, stepName)
		return
	case len(names) == 0 && f.User != "":
		f.entry.doubt("The name given with --user is in no field of the login, so guesses are counted by address alone. Add user if a source can read it.")
		return
	case len(names) == 0:
		login.user = "fixed:app"
		login.explain("user", "The login has no name, so all guesses share one budget. If it has one after all, run learn again with --user.")
		return
	case guess.byName:
		f.entry.doubt("More than what was typed was needed to find the name: " + names[0].source.String() + " was chosen for what the field is called. --user NAME settles it.")
	case len(names) > 1:
		f.entry.doubt("The name may also be in " + names[1].source.String() + ". --user NAME settles it.")
	case !guess.sure && f.signedIn == nil && !userNames[1].MatchString(names[0].source.Name):
		f.entry.doubt("Nothing but its staying the same shows that " + names[0].source.String() + " is the name. --user NAME settles it.")
	}
	f.user = names[0].source
	login.user = f.user.String()
	f.entry.hasNames, f.entry.takesEmail = true, f.form != nil && eitherName.MatchString(f.form.text)
}

// writeNameStep ties the password's page to the name that the page before it has sent.
func (f *formLesson) writeNameStep(login *loginEntry, step *submission, name field) {
	carriers := only(f.right.cookies(), func(c *http.Cookie) bool { return !notASession.MatchString(c.Name) })
	if set := only(carriers, func(c *http.Cookie) bool { return step.answer.setsCookie(c.Name) }); len(set) > 0 {
		carriers = set
	}
	if len(carriers) != 1 || step.answer.Status >= http.StatusBadRequest {
		f.entry.doubt("The name is sent on an earlier page, and no one cookie carries it to the password's. Guesses are counted by address alone, so no name has a ceiling.")
		return
	}
	cookie := f.hide.cookie(carriers[0].Name, f.right.host)
	login.user = "session:" + cookie
	first := &loginEntry{
		match: []string{f.hide.route(step)}, when: []string{name.source.String()}, user: name.source.String(),
		pending: test{status: step.answer.Status}.String(), session: cookie,
		drill: []string{"skip: this page takes no password"},
	}
	first.explain("match", "The page that asks for the name. It counts nothing, and tells whose password the next page checks.")
	first.names = namePattern(name.value, untried)
	f.entry.logins, f.entry.hasNames = append(f.entry.logins, first), true
	f.entry.doubt("The name is sent on an earlier page, so learn could not repeat this login, and the drill cannot try it. " +
		"If the app has another way to choose the name, add it as a login like the second one.")
}

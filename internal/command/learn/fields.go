package learn

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/slowdoor/slowdoor/internal/credential"
)

// A pair is two submissions that differ as a wrong and a right login would.
type pair struct {
	wrong, right *submission
	form         *form // nil unless one with the password's input has passed through

	// secrets has the password's field. It has more if nothing tells which that is.
	secrets []credential.Source
	// byName is set if the password's field was chosen for its name.
	byName bool
}

func (p *pair) secret() credential.Source { return p.secrets[0] }

// Fields' names decide only what nothing else does.
var (
	secretName = regexp.MustCompile(`(?i)pass|pwd|(^|[^a-z])(pw|pin|secret)\]?$`)
	userNames  = []*regexp.Regexp{ // the likeliest first
		regexp.MustCompile(`(?i)user_?name|(^|[^a-z])(user|log|login|e-?mail|uid)\]?$`),
		regexp.MustCompile(`(?i)user|login|mail|name|account|ident`),
	}
)

// narrow keeps the fields that pass a test, unless none does.
func narrow(fields []field, test func(field) bool) []field {
	if kept := only(fields, test); len(kept) > 0 {
		return kept
	}
	return fields
}

func only[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

func sourcesOf(fields []field) (sources []credential.Source) {
	for _, f := range fields {
		sources = append(sources, f.source)
	}
	return sources
}

// passwordInputs returns the fields of a submission that were typed into a form's password inputs.
func passwordInputs(f *form, s *submission) []field {
	if f == nil {
		return nil
	}
	return only(s.fields, func(fl field) bool {
		in, _ := f.input(fl.source.Name)
		return in.isPassword() && fl.value != ""
	})
}

// setsPassword reports whether a submission chooses a password, as a sign-up does.
func setsPassword(f *form, s *submission) bool {
	inputs := passwordInputs(f, s)
	return slices.ContainsFunc(inputs, func(a field) bool {
		return slices.ContainsFunc(inputs, func(b field) bool { return a.source != b.source && a.value == b.value })
	})
}

// seemsALogin reports whether a submission by itself looks like a login. It is
// only for telling the operator what to do next.
func (h *history) seemsALogin(s *submission) bool {
	f := h.formOf(s)
	return len(passwordInputs(f, s)) > 0 && !setsPassword(f, s) || f == nil && s.method != http.MethodGet &&
		(s.answer.Status == http.StatusUnauthorized || slices.ContainsFunc(s.fields, func(fl field) bool {
			return fl.value != "" && secretName.MatchString(fl.source.Name)
		}))
}

var clockTime = regexp.MustCompile(`^(\d{10,}(\.\d+)?|\d{4}-\d\d-\d\d[T ].*)$`)

// pairUp returns two submissions on one route as two logins with different
// passwords, or nil if they are something else.
func (h *history) pairUp(first, second *submission) *pair {
	p := &pair{wrong: first, right: second}
	before := func(f field) string { return first.value(f.source) }
	changed := only(second.fields, func(f field) bool { return f.value != "" && before(f) != "" && before(f) != f.value })

	shown := h.formOf(second)
	if inputs := passwordInputs(shown, second); len(inputs) > 0 {
		changed = only(changed, func(f field) bool { return slices.Contains(inputs, f) })
		if len(changed) == 0 || setsPassword(shown, second) || setsPassword(shown, first) {
			return nil
		}
		p.form, p.secrets = shown, sourcesOf(changed[:1])
		return p
	}

	// With no form to go by, the password is what has changed, and was not the app's own.
	changed = only(changed, func(f field) bool {
		_, firstWas := h.handedOut(before(f), first)
		_, secondWas := h.handedOut(f.value, second)
		return !firstWas || !secondWas
	})
	if len(changed) == 0 {
		return nil
	}
	named := func(f field) bool { return secretName.MatchString(f.source.Name) }
	typed := narrow(changed, func(f field) bool {
		// A script may also send a hash of the password, which only its name tells from a nonce.
		byProgram := clockTime.MatchString(f.value) || looksRandom(f.value) && looksRandom(before(f)) && len(f.value) == len(before(f))
		return !byProgram || named(f)
	})
	typed = narrow(typed, func(f field) bool { return !second.answer.repeats(f.value) || named(f) })
	chosen := narrow(typed, named)
	p.secrets, p.byName = sourcesOf(chosen), len(chosen) < len(typed)
	if shown == nil && h.answeredAsLogins(p) {
		return p
	}
	if !named(chosen[0]) {
		return nil
	}
	p.byName = true
	return p
}

// answeredAsLogins reports whether the app has refused the first of a pair and
// accepted the second. It has not done that to two searches, or to two clicks
// that a page has reported.
func (h *history) answeredAsLogins(p *pair) bool {
	first, second := p.wrong.answer, p.right.answer
	password := p.right.value(p.secret())
	if _, handedOut := h.handedOut(password, p.right); handedOut || second.Status >= http.StatusBadRequest ||
		second.repeats(password) || second.asksForAPassword() || clockTime.MatchString(password) {
		return false
	}
	if first.Status == http.StatusUnauthorized || first.Status == http.StatusForbidden {
		return true
	}
	refused := p.signsOfRefusal(first) > p.signsOfRefusal(second) && first.Status != http.StatusNotFound
	granted := len(sessionCookies(second, first)) > 0 || slices.ContainsFunc(newMembers(second, first), func(m member) bool { return looksRandom(m.value) })
	hasName := len(h.nameCandidates(p)) > 0
	if p.right.method == http.MethodGet {
		return refused && granted // any two links differ in their queries
	}
	return refused && (granted || hasName) || granted && hasName
}

// otherTyped returns the form's further inputs, such as one for a one-time code.
func (p *pair) otherTyped(user credential.Source) (sources []credential.Source) {
	if p.form == nil {
		return nil
	}
	for _, f := range p.right.fields {
		if in, _ := p.form.input(f.source.Name); in.isTyped() && f.source != user && f.source.Kind == p.secret().Kind && !slices.Contains(p.secrets, f.source) {
			f.source.Optional = true
			sources = append(sources, f.source)
		}
	}
	return slices.Compact(sources)
}

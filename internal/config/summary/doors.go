package summary

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/gate"
)

// A Login is a route that a guard stands in front of.
type Login struct {
	Match   []string `json:"match"`
	Guard   string   `json:"guard"`
	User    string   `json:"user,omitempty"`
	Secrets []string `json:"secret"`
	Names   string   `json:"names,omitempty"`
	Ceiling Ceiling  `json:"ceiling"`

	// Identify has the questions by which the login learns whose it was.
	Identify []Question `json:"identify,omitempty"`

	// WhyOpen is set if a login with a name is open to stuffing.
	WhyOpen string `json:"open_to_stuffing,omitempty"`
}

// A Ceiling is the most guesses at one account that untrusted clients get in any 24
// hours, at all the doors of one guard together.
type Ceiling struct {
	WorstCase
	WhyNone string `json:"why_none,omitempty"`
}

// A Closed is a route that lets nobody in.
type Closed struct {
	Name  string   `json:"name,omitempty"`
	Match []string `json:"match"`
}

// newLogin needs the guards to have been summarised.
func (s *Settings) newLogin(l gate.Login) Login {
	out := Login{Match: texts(l.Match), Guard: l.Guard, User: l.Fields.User.String(), Secrets: texts(l.Fields.Secrets)}
	out.WhyOpen, out.Identify = s.whyOpen(l), newQuestions(l.Identify)
	if l.NamePattern != nil {
		out.Names = l.NamePattern.String()
	}
	switch guard := s.Guards[l.Guard]; {
	case !guard.Enabled:
		out.Ceiling.WhyNone = "its guard is disabled"
	case guard.DryRun:
		out.Ceiling.WhyNone = "its guard is in a dry run"
	case out.User == "":
		out.Ceiling.WhyNone = "it has no user, so guesses count by address alone"
	case !guard.WorstCase[untrusted].HasCeiling:
		out.Ceiling.WhyNone = "no rule of its guard caps the guesses at a name"
	default:
		out.Ceiling.WorstCase = WorstCase{true, guard.WorstCase[untrusted].GuessesPerDay * guard.NamesPerAccount}
	}
	return out
}

func (s *Settings) describeCeiling(l gate.Login, c Ceiling) string {
	if !c.HasCeiling {
		return "none, because " + c.WhyNone
	}
	names := s.Guards[l.Guard].NamesPerAccount
	isTyped := l.Fields.NamesUser() && l.Fields.User.Kind != credential.Fixed
	return fmt.Sprintf("%d guesses a day at one account", c.GuessesPerDay) +
		when(names > 1, fmt.Sprintf(", over its %d names", names)) +
		when(l.Fields.User.Kind == credential.Session, "; sessions whose user is unknown, and those whose user is in doubt, each share one more such budget") +
		when(isTyped && l.NamePattern == nil && !l.Names.Exact, "; with no names pattern, odd spellings share one more such budget")
}

func (s *Settings) writeDoors(w io.Writer) {
	for i, l := range s.cfg.Logins {
		writeLogin(w, l)
		row(w, "ceiling", s.describeCeiling(l, s.Logins[i].Ceiling))
		row(w, "in a wave", s.describeStepUp(l))
	}
	for _, c := range s.cfg.Closed {
		fmt.Fprintf(w, "\nClosed %s%s\n", join(c.Match, ", "), when(s.cfg.DryRun, " (dry run: it is still open, with no ceiling)"))
		writeConditions(w, c.When)
		row(w, "because", c.Message)
		row(w, "to open it", when(c.Name != "", "open: ["+c.Name+"]"))
	}
	if names := s.cfg.SignCookies; len(names) > 0 {
		fmt.Fprintf(w, "\nCookies named %s reach the app only as it set them%s.\n", join(names, " or "), when(s.cfg.DryRun, " (dry run: any still do)"))
	}
}

func writeConditions(w io.Writer, conditions []credential.Condition) {
	for _, c := range conditions {
		row(w, "only when", c.String())
	}
}

func writeLogin(w io.Writer, l gate.Login) {
	fmt.Fprintf(w, "\nLogin %s, under the guard %s\n", join(l.Match, ", "), l.Guard)
	writeConditions(w, l.Fields.When)
	row(w, "user", l.Fields.User.String())
	if l.NamePattern != nil {
		row(w, "names", l.NamePattern.String())
	}
	row(w, "secret", join(l.Fields.Secrets, " and "))
	row(w, "drops cookies", join(l.DropCookies, ", "))
	tests := func(name string, tests gate.Tests) {
		for _, t := range tests {
			row(w, name, describeTest(t))
		}
	}
	tests("not checked if", l.Neutral)
	tests("pending if", l.Pending)
	tests("failure if", l.Failure)
	tests("success if", l.Success)
	if v := l.Verify; v != nil {
		row(w, "asks first", "GET "+v.Target.String()+when(v.Bearer, ", with the secret as a bearer token")+
			when(len(v.User) > 0, ", which must name the user in "+join(v.User, " or ")))
	}
	row(w, "begins session", l.Session)
	writeQuestions(w, l)
	if l.Refusal != nil {
		row(w, "refuses with", fmt.Sprintf("%d and %s", l.Refusal.Status, count(len(l.Refusal.Body), "byte")))
	}
}

func describeTest(t gate.Test) string {
	var parts []string
	add := func(lead, values string) {
		if values != "" {
			parts = append(parts, lead+" "+values)
		}
	}
	add("the status is", join(t.Status, " or "))
	add("it sets the cookie", join(t.Cookie, " or ")+
		when(slices.ContainsFunc(t.Cookie, gate.CookieGlob.NamesUser), " (the braces stand for the login's user)"))
	add("it redirects to", join(t.Location, " or "))
	for _, name := range slices.Sorted(maps.Keys(t.Header)) {
		add("its "+name+" is", t.Header[name].String())
	}
	add("its body has", join(t.Body, " or "))
	return strings.Join(parts, ", and ")
}

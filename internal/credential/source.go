// Package credential reads the user and the secret from a login request.
//
// The proxy and the app must agree on who is logging in, or guesses at one
// account could be counted against another. So a request that two parsers
// might read differently is an [Error], and is never forwarded.
package credential

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A Kind is a part of a request that can hold a credential. A new one needs a case in
// Request.value, a way in exclude.go to tell that a request lacks it, and a place in the fuzzer.
type Kind string

// The kinds, as they are written in a source.
const (
	Form   Kind = "form"
	JSON   Kind = "json"
	Query  Kind = "query"
	XMLRPC Kind = "xmlrpc" // a parameter by its number from 1, or the method
	Header Kind = "header"
	Basic  Kind = "basic"

	// Session is a cookie, which stands for the user whose login set it.
	Session Kind = "session"
	// Fixed is not in the request. It is the one user of an app that has one password.
	Fixed Kind = "fixed"
)

// A Source says where one value is. The zero Source is nowhere.
type Source struct {
	Kind Kind
	Name string // a field, a dotted path, a header or a cookie; empty for Basic

	Optional bool // a request may lack it, and it is then empty
}

// isField reports whether the source is in the body or the query.
func (s Source) isField() bool {
	return s.Kind == Form || s.Kind == JSON || s.Kind == Query || s.Kind == XMLRPC
}

// isSameField reports whether an app that merges the body and the query would take two sources for one.
func (s Source) isSameField(other Source) bool {
	if s.isField() && other.isField() {
		return fieldKey(s.Name) == fieldKey(other.Name)
	}
	return s.Kind == other.Kind && s.Name == other.Name
}

var parameterName = regexp.MustCompile(`^([1-9][0-9]?|` + methodName + `)$`)

// ParseSource reads "form:NAME", "json:a.b", "query:NAME", "xmlrpc:N", "header:NAME",
// "session:COOKIE", "fixed:NAME" or "basic". A ? at the end makes it optional.
func ParseSource(s string) (Source, error) {
	s, optional := strings.CutSuffix(strings.TrimSpace(s), "?")
	kind, name, _ := strings.Cut(s, ":")
	src := Source{Kind: Kind(strings.ToLower(strings.TrimSpace(kind))), Name: strings.TrimSpace(name), Optional: optional}
	switch {
	case src.Kind == Basic && src.Name == "" && !optional:
	case src.Kind == Session && src.Name != "" && !strings.ContainsAny(src.Name, " ;=?!"):
	case (src.Kind == Form || src.Kind == Query || src.Kind == Fixed) && src.Name != "":
	case src.Kind == XMLRPC && parameterName.MatchString(src.Name):
	case src.Kind == JSON && !slices.Contains(strings.Split(src.Name, "."), ""):
	case src.Kind == Header && src.Name != "" && !strings.ContainsAny(src.Name, " :?"):
		src.Name = http.CanonicalHeaderKey(src.Name)
	default:
		return Source{}, errors.New("is not a source")
	}
	return src, nil
}

func (s Source) String() string {
	text := strings.TrimSuffix(string(s.Kind)+":"+s.Name, ":")
	if s.Optional {
		text += "?"
	}
	return text
}

// A Condition holds for a request whose value matches. One that is absent is
// empty, and for Basic either the name or the password will do.
type Condition struct {
	Source  Source
	Pattern *regexp.Regexp
	Not     bool // it holds for the other requests instead
}

// HoldsFor takes the ways in which the source's value can be read.
func (c Condition) HoldsFor(readings ...string) bool {
	return slices.ContainsFunc(readings, c.Pattern.MatchString) != c.Not
}

func (c Condition) String() string {
	if c.Not {
		return fmt.Sprintf("%v does not match %v", c.Source, c.Pattern)
	}
	return fmt.Sprintf("%v matches %v", c.Source, c.Pattern)
}

// Fields say where a login keeps its credentials.
type Fields struct {
	User    Source
	Secrets []Source
	When    []Condition // a request that fails one is not this login
}

// Uses reports whether any of the sources is of a kind.
func (f Fields) Uses(kind Kind) bool {
	return f.User.Kind == kind || slices.ContainsFunc(f.Secrets, func(s Source) bool { return s.Kind == kind }) ||
		slices.ContainsFunc(f.When, func(c Condition) bool { return c.Source.Kind == kind })
}

// NamesUser reports whether the request itself says who is logging in.
func (f Fields) NamesUser() bool { return f.User != Source{} && f.User.Kind != Session }

// InBody reports whether the login's body has to be read. That includes a login in
// the query, since the body must not have its fields as well.
func (f Fields) InBody() bool { return f.BodyKind() != "" || f.Uses(Query) }

// BodyKind returns the encoding of the login's body, or "" if it has no field there.
func (f Fields) BodyKind() Kind {
	for _, kind := range []Kind{Form, JSON, XMLRPC} {
		if f.Uses(kind) {
			return kind
		}
	}
	return ""
}

// telltales returns the sources of which a request needs at least one to be this login.
func (f Fields) telltales() (sources []Source) {
	switch {
	case len(f.Secrets) > 0:
		return f.Secrets
	case f.NamesUser():
		return []Source{f.User}
	}
	for _, c := range f.When {
		sources = append(sources, c.Source)
	}
	return sources
}

// Headers returns the names of the headers that hold the login's credentials.
func (f Fields) Headers() (names []string) {
	if f.Uses(Basic) {
		names = append(names, "Authorization")
	}
	for _, s := range append([]Source{f.User}, f.Secrets...) {
		if s.Kind == Header {
			names = append(names, s.Name)
		}
	}
	return names
}

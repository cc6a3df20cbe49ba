// Package credential reads the user and the secret from a login request.
//
// The proxy and the app must agree on who is logging in, or guesses at one
// account could be counted against another. So a request that two parsers
// might read differently is an [Error], and is never forwarded.
package credential

import (
	"errors"
	"net/http"
	"slices"
	"strings"
)

// A Kind is a part of a request that can hold a credential.
type Kind string

// The kinds, as they are written in a source.
const (
	Form   Kind = "form"
	JSON   Kind = "json"
	Header Kind = "header"
	Basic  Kind = "basic"
)

// A Source says where one value is. The zero Source is nowhere.
type Source struct {
	Kind Kind
	Name string // a field, a dotted path, or a header; empty for Basic
}

// ParseSource reads "form:NAME", "json:a.b", "header:NAME" or "basic".
func ParseSource(s string) (Source, error) {
	kind, name, _ := strings.Cut(s, ":")
	src := Source{Kind: Kind(strings.ToLower(strings.TrimSpace(kind))), Name: strings.TrimSpace(name)}
	switch {
	case strings.HasSuffix(src.Name, "?"):
		return Source{}, errors.New("ends in ?, but a field cannot be optional")
	case src.Kind == Basic && src.Name == "":
	case src.Kind == Form && src.Name != "":
	case src.Kind == JSON && !slices.Contains(strings.Split(src.Name, "."), ""):
	case src.Kind == Header && src.Name != "" && !strings.ContainsAny(src.Name, " :?"):
		src.Name = http.CanonicalHeaderKey(src.Name)
	default:
		return Source{}, errors.New("is not a source")
	}
	return src, nil
}

func (s Source) String() string { return strings.TrimSuffix(string(s.Kind)+":"+s.Name, ":") }

// Fields say where a login keeps its credentials.
type Fields struct {
	User    Source
	Secrets []Source
}

// Uses reports whether any of the sources is of a kind.
func (f Fields) Uses(kind Kind) bool {
	return f.User.Kind == kind || slices.ContainsFunc(f.Secrets, func(s Source) bool { return s.Kind == kind })
}

// InBody reports whether the login's body has to be read.
func (f Fields) InBody() bool { return f.Uses(Form) || f.Uses(JSON) }

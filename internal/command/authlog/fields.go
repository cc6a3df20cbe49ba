package authlog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/textfile"
)

// Fields say, for each of the [Roles], where CSV or JSON has it. A value is a column's heading
// or a path such as actor.alternateId. Of a|b the first is taken that an entry has, and a+b
// is both. For the kinds of outcome it is a list of values, in which * stands for any.
type Fields map[string]string

// The kinds of outcome.
const (
	asSuccess = "success"
	asFailure = "failure"
	asUnknown = "unknown_user"
	asOther   = "other"
)

// Roles are the keys of [Fields]. With a target, the entries are a web server's requests.
var Roles = []string{"time", "user", "address", "outcome", asSuccess, asFailure, asUnknown, "method", "target", "status", "host", "forwarded"}

// A shape is some Fields, ready for use.
type shape struct {
	name    string                // of the export, if it is one
	choices map[string][][]string // by role, the choices of fields; it has no role that is not wanted
	needs   []string              // the roles that a file must have
	values  []outcomeValue

	otherwise string // the kind of an outcome that is not among the values; "" if that is an error
}

type outcomeValue struct {
	as    string
	parts []string
}

// newShape puts the user's own fields over an export's.
func newShape(e export, own Fields, header string) *shape {
	fields := maps.Clone(e.fields)
	s := &shape{name: e.name, choices: map[string][][]string{}, needs: []string{"time", "user", "address", "outcome"}}
	if e.name != "" {
		s.otherwise = asOther
	}
	if prefix, ok := fields["headers"]; ok {
		fields["forwarded"] = prefix + cmp.Or(header, "X-Forwarded-For") + "|" + prefix + "X-Forwarded-For|X-Forwarded-For|xff"
		fields["credentials"] = prefix + "Authorization"
	}
	if own["outcome"] != "" {
		delete(fields, "target")
		delete(fields, "event")
		for _, as := range []string{asSuccess, asFailure, asUnknown} {
			fields[as], s.otherwise = usualNames[as]+","+fields[as], ""
		}
	}
	switch hasSuccess, hasFailure := own[asSuccess] != "", own[asFailure] != ""; {
	case hasSuccess && hasFailure:
		s.otherwise = asOther
	case hasSuccess && s.otherwise == "":
		s.otherwise = asFailure
	}
	maps.Copy(fields, own)
	if fields["target"] != "" {
		s.needs = []string{"time", "address", "method", "target", "status"}
		fields["method"], fields["status"] = cmp.Or(fields["method"], "method"), cmp.Or(fields["status"], "status")
	}
	s.needs = slices.DeleteFunc(s.needs, func(role string) bool { return fields[role] == "" })

	// The user's own values come first, so that 0 can mean success.
	for _, values := range []Fields{own, fields} {
		for _, as := range []string{asUnknown, asFailure, asSuccess} {
			for value := range strings.SplitSeq(values[as], ",") {
				if value != "" {
					s.values = append(s.values, outcomeValue{as, strings.Split(plainValue(value), "+")})
				}
			}
		}
	}
	for role, text := range fields {
		for choice := range strings.SplitSeq(text, "|") {
			names := strings.Split(choice, "+")
			for i, name := range names {
				names[i] = textfile.Heading(name)
			}
			if choice != "" {
				s.choices[role] = append(s.choices[role], names)
			}
		}
	}
	return s
}

var valueSpellings = strings.NewReplacer(" ", "", "_", "")

// plainValue makes "Unknown user." the same as unknown_user, and a spreadsheet's 1.0 the same as 1.
func plainValue(value string) string {
	return strings.ToLower(valueSpellings.Replace(strings.TrimRight(strings.TrimSuffix(value, ".0"), ".!")))
}

// kindOf returns the kind of an outcome, and whether it is among the shape's values.
func (s *shape) kindOf(outcome []string) (as string, isListed bool) {
	parts := make([]string, len(outcome))
	for i, part := range outcome {
		parts[i] = plainValue(part)
	}
	for _, v := range s.values {
		fits := true
		for i := range max(len(parts), len(v.parts)) {
			fits = fits && (nth(v.parts, i) == "*" || nth(v.parts, i) == nth(parts, i))
		}
		if fits {
			return v.as, true
		}
	}
	return s.otherwise, false
}

func (s *shape) isLoginOrRequest(r *row) bool {
	_, isListed := s.kindOf(r.get(s.pick("outcome", r)))
	return isListed || s.choices["target"] != nil
}

// nth returns an item, or "" if there are too few.
func nth(items []string, i int) string {
	if i < len(items) {
		return items[i]
	}
	return ""
}

// pick returns the fields that a row has for a role, or nil.
func (s *shape) pick(role string, r *row) []string {
	for _, names := range s.choices[role] {
		if _, ok := r.columns[names[0]]; ok {
			return names
		}
	}
	return nil
}

// lacks returns the roles that a row has no field for.
func (s *shape) lacks(r *row) []string {
	return slices.DeleteFunc(slices.Clone(s.needs), func(role string) bool { return s.pick(role, r) != nil })
}

// A candidate is an export as it is recognised, and as it is then read.
type candidate struct{ recognised, read *shape }

// candidates returns the shapes that a file may have, the likeliest first.
func candidates(opts Options) (all []candidate) {
	header := opts.ClientIP.Header
	for _, e := range exports {
		if read := newShape(e, opts.Fields, header); opts.Format == e.name {
			all = append(all, candidate{read, read})
		} else if opts.Format == "" || opts.Format == "csv" || opts.Format == "jsonl" {
			all = append(all, candidate{newShape(e, nil, header), read})
		}
	}
	if !slices.ContainsFunc(exports, func(e export) bool { return e.name == opts.Format }) {
		usual := newShape(export{fields: usualNames}, opts.Fields, header)
		all = append(all, candidate{usual, usual})
	}
	return all
}

// missingField returns the error for a file whose fields, with these names, fit no shape.
func (f *file) missingField(names []string) error {
	r := newRow(names)
	lacking := f.candidates[len(f.candidates)-1].read.lacks(r)
	for _, c := range f.candidates {
		if roles := c.read.lacks(r); len(roles) > 0 && len(roles) < len(lacking) {
			lacking = roles
		}
	}
	has := fmt.Sprintf("%.40q", names[:min(len(names), 40)])
	for _, role := range lacking {
		if name := f.opts.Fields[role]; name != "" {
			return fmt.Errorf("it has no field %q, which --field names for the %s; its fields are %s", name, role, has)
		}
	}
	if len(lacking) == 0 {
		return fmt.Errorf("no entry has all of the fields for the time, user, address and outcome; its fields are %s", has)
	}
	return fmt.Errorf("no field is known to be the %s; name it, as in --field %s=NAME; its fields are %s", strings.Join(lacking, " or the "), lacking[0], has)
}

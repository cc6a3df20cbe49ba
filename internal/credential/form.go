package credential

import (
	"net/url"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/route"
)

// A form is the fields of a urlencoded or multipart body.
type form []field

type field struct {
	name, value string
	keys        []string // of the fields that an app might fill from it
	isFile      bool
}

func newField(name, value string) field {
	return field{name: name, keys: fieldKeys(name), value: value}
}

func (f form) has(name string) bool {
	if len(f) == 0 { // as most queries are
		return false
	}
	key := fieldKey(name)
	return slices.ContainsFunc(f, func(fl field) bool { return slices.Contains(fl.keys, key) })
}

func (f form) get(name string) (string, *Error) {
	key := fieldKey(name)
	found := slices.DeleteFunc(slices.Clone(f), func(fl field) bool { return !slices.Contains(fl.keys, key) })
	switch {
	case len(found) > 1:
		return "", repeated("field " + name)
	case len(found) == 0 || found[0].name != name || found[0].isFile:
		return "", missing("field " + name)
	}
	return found[0].value, nil
}

// checkCharset covers the field by which a form can name its own charset.
func (f form) checkCharset() *Error {
	isLabel := func(fl field) bool { return fl.name == "_charset_" }
	first := slices.IndexFunc(f, isLabel)
	if first < 0 {
		return nil
	}
	if slices.ContainsFunc(f[first+1:], isLabel) {
		return errCharset
	}
	var texts strings.Builder
	for _, fl := range f {
		texts.WriteString(fl.name + fl.value)
	}
	return checkCharset(f[first].value, texts.String())
}

// maxFields is as many as [url.ParseQuery] takes.
const maxFields = 10_000

func parseForm(body string) (form, *Error) {
	if strings.Count(body, "&") >= maxFields {
		return nil, badRequest("The login's form has more than 10,000 fields.")
	}
	// This rejects raw semicolons, which some apps take for separators.
	values, err := url.ParseQuery(body)
	if err != nil {
		return nil, badRequest("The login's form is not properly URL-encoded.")
	}
	var f form
	for name, list := range values {
		for _, value := range list {
			f = append(f, newField(name, value))
		}
	}
	return f, f.checkCharset()
}

// looseForm finds every field that any parser might find in a query.
func looseForm(s string) form {
	var f form
	for pair := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		f = append(f, newField(unescapeForm(name), unescapeForm(value)))
	}
	return f
}

func unescapeForm(s string) string { return route.Unescape(strings.ReplaceAll(s, "+", " ")) }

package learn

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// drillHints returns what the drill could not work out from the entry. They have no
// values, so they may be incomplete.
func (f *formLesson) drillHints() (hints []string) {
	fields, headers := f.tokens()
	var sent []string
	var page *url.URL
	if f.form != nil {
		page = f.shortestFormPage()
	}
	hint := func(name string, from place) string {
		if page == nil {
			page = f.pages[from]
		}
		return scalar(name) + ": " + scalar("{"+from.kind+":"+from.name+"}")
	}
	drillReads := func(from place) bool { return from.kind == inCookie || from.kind == inInput || from.kind == inJSON }
	for _, fl := range f.right.fields {
		from, isToken := fields[fl.source]
		if isToken && drillReads(from) && fl.source.Kind == f.secret().Kind && (f.form == nil || from.kind != inInput) && looksRandom(fl.value) {
			sent = append(sent, hint(fl.source.Name, from))
		}
	}
	if len(sent) > 0 {
		hints = append(hints, "fields: {"+strings.Join(sent, ", ")+"}")
	}
	sent = nil
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if drillReads(headers[name]) {
			sent = append(sent, hint(name, headers[name]))
		}
	}
	if len(sent) > 0 {
		hints = append(hints, "headers: {"+strings.Join(sent, ", ")+"}")
	}
	if page == nil || page.Path != f.hide.path(page.Path, "*") {
		return hints
	}
	if f.form == nil {
		page = &url.URL{Path: page.Path}
	}
	return slices.Insert(hints, 0, "page: "+scalar(page.RequestURI()))
}

// shortestFormPage returns the form's address, with only those parts of its query
// without which a new visitor does not get the form. They are then no one's values.
func (f *formLesson) shortestFormPage() *url.URL {
	page := f.formPage()
	query := page.Query()
	const maxTries = 8
	if f.app == nil || len(query) > maxTries {
		return &url.URL{Path: page.Path}
	}
	showsForm := func() bool {
		answers := f.app.get(&url.URL{Path: page.Path, RawQuery: query.Encode()}, "", jar{})
		return slices.ContainsFunc(answers, func(a *answer) bool { return a.loginForm(f.secret().Name) != nil })
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool {
		return f.hide.hides(values[0]) || looksRandom(values[0]) && strings.ContainsAny(values[0], "0123456789")
	})
	if len(query) > 0 && !showsForm() {
		clear(query)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		values := query[name]
		if delete(query, name); !showsForm() {
			query[name] = values
		}
	}
	return &url.URL{Path: page.Path, RawQuery: query.Encode()}
}

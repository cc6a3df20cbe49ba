// Package wording holds every text that slowdoor shows or mails to a site's users.
//
// A language is one JSON file of keys and texts, named after its tag, such as de.json.
// The built-in en.json is the reference: it says which keys there are, and which
// {placeholders} each may have. To add a text, put it in all of the built-in files.
package wording

import (
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/feature/plural"
	"golang.org/x/text/language"
)

// A Catalog is a set of languages. A nil one has the built-in files, and defaults to English.
type Catalog struct {
	languages []*Language // the default is first
	matcher   language.Matcher
}

// Default returns the language for when nobody has asked for one.
func (c *Catalog) Default() *Language { return c.Match("") }

// maxAccepted bounds the work that a client's header can cause.
const maxAccepted = 256

// Match returns the best language for an Accept-Language header.
func (c *Catalog) Match(acceptLanguage string) *Language {
	if c == nil {
		c = builtIn()
	}
	if acceptLanguage == "" || len(acceptLanguage) > maxAccepted {
		return c.languages[0]
	}
	wanted, _, _ := language.ParseAcceptLanguage(acceptLanguage) // a malformed header asks for nothing
	_, i, confidence := c.matcher.Match(wanted...)
	if confidence == language.No {
		return c.languages[0]
	}
	return c.languages[i]
}

// A Language has every text. Those that its files lack are in English.
type Language struct {
	tag     language.Tag
	texts   map[string]string
	english *Language // nil for English itself
}

// Tag returns the language's name, such as de or pt-BR.
func (l *Language) Tag() string { return l.tag.String() }

// Text returns the text for a key. The values are pairs of a placeholder's name and
// what stands in its place:
//
//	l.Text("refusal.wait", "wait", l.Wait(time.Minute))
//
// The result is plain text, and the values are not searched for further placeholders.
func (l *Language) Text(key string, values ...string) string {
	text, ok := l.texts[key]
	if !ok && l.english != nil {
		return l.english.Text(key, values...)
	}
	if len(values) == 0 {
		return text
	}
	var pairs []string
	for i := 0; i+1 < len(values); i += 2 {
		pairs = append(pairs, "{"+values[i]+"}", values[i+1])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// pluralForms are the endings of the keys for a wait. A language needs only "other".
var pluralForms = map[plural.Form]string{
	plural.Zero: "zero", plural.One: "one", plural.Two: "two", plural.Few: "few", plural.Many: "many", plural.Other: "other",
}

// Wait rounds a wait up to a number that is easy to read, such as "5 minutes".
func (l *Language) Wait(d time.Duration) string {
	unit, key := time.Second, "wait.seconds."
	switch {
	case d > 2*time.Hour:
		unit, key = time.Hour, "wait.hours."
	case d >= time.Minute:
		unit, key = time.Minute, "wait.minutes."
	}
	count := int((d + unit - 1) / unit)
	for _, form := range []plural.Form{plural.Cardinal.MatchPlural(l.tag, count, 0, 0, 0, 0), plural.Other} {
		if key := key + pluralForms[form]; l.texts[key] != "" {
			return l.Text(key, "count", strconv.Itoa(count))
		}
	}
	return l.english.Wait(d)
}

package credential

import (
	"net/http"
	"slices"
	"strings"

	"github.com/slowdoor/slowdoor/internal/route"
)

func cookiePairs(h http.Header) (pairs []string) {
	for pair := range strings.SplitSeq(strings.Join(h["Cookie"], ";"), ";") {
		if pair = strings.TrimSpace(pair); pair != "" {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

var phpName = strings.NewReplacer(".", "_", " ", "_", "+", "_", "[", "_")

// mayHold reports whether an app might find a cookie in a name=value pair. Some
// split at commas or spaces too, and PHP rewrites names.
func mayHold(pair, cookie string) bool { return len(valuesIn(pair, cookie)) > 0 }

func valuesIn(pair, cookie string) (values []string) {
	for _, piece := range append(strings.FieldsFunc(pair, func(r rune) bool { return r == ',' || r <= ' ' }), pair) {
		name, value, _ := strings.Cut(piece, "=")
		if strings.EqualFold(phpName.Replace(strings.TrimSpace(route.Unescape(name))), phpName.Replace(cookie)) {
			values = append(values, strings.Trim(value, `" `))
		}
	}
	return slices.Compact(values)
}

// CookieValues returns every value that some app might find for a cookie.
func CookieValues(h http.Header, name string) (values []string) {
	for _, pair := range cookiePairs(h) {
		values = append(values, valuesIn(pair, name)...)
	}
	return values
}

// Cookie returns a cookie's value, if every app would find the same one. It is
// empty if there is none.
func Cookie(h http.Header, name string) (string, *Error) {
	found := slices.DeleteFunc(cookiePairs(h), func(pair string) bool { return !mayHold(pair, name) })
	if len(found) == 0 {
		return "", nil
	}
	value, plain := strings.CutPrefix(found[0], name+"=")
	switch {
	case len(found) > 1:
		return "", repeated("cookie " + name)
	case !plain || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' || r == '\\' }):
		return "", badRequest("The cookie " + name + " is malformed.")
	}
	return strings.Trim(value, `"`), nil
}

// DropCookies removes whatever an app might take for one of the named cookies.
func DropCookies(h http.Header, names []string) {
	if len(names) == 0 {
		return
	}
	kept := slices.DeleteFunc(cookiePairs(h), func(pair string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return mayHold(pair, name) })
	})
	h.Del("Cookie")
	if len(kept) > 0 {
		h.Set("Cookie", strings.Join(kept, "; "))
	}
}

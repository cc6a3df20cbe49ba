package credential

import (
	"iter"
	"net/http"
	"path"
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

// plainName does to a cookie's name what PHP does, and removes the characters
// besides * that have a meaning to [path.Match].
var plainName = strings.NewReplacer(".", "_", " ", "_", "+", "_", "[", "_", "/", "_", `\`, "_", "?", "_")

// MatchCookie returns the first of the patterns that fits a cookie's name, as any
// app might read that, or "". The patterns have | between them, and in each of them
// * stands for anything.
func MatchCookie(patterns, name string) string {
	name = strings.ToLower(plainName.Replace(strings.TrimSpace(route.Unescape(name))))
	for pattern := range strings.SplitSeq(patterns, "|") {
		if fits, _ := path.Match(strings.ToLower(plainName.Replace(pattern)), name); fits { // no syntax is left to be wrong
			return pattern
		}
	}
	return ""
}

// cookiesIn yields every name and value that an app might find in one pair. Some
// split at commas or spaces too.
func cookiesIn(pair string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, piece := range append(strings.FieldsFunc(pair, func(r rune) bool { return r == ',' || r <= ' ' }), pair) {
			if name, value, _ := strings.Cut(piece, "="); !yield(name, strings.Trim(value, `" `)) {
				return
			}
		}
	}
}

func valuesIn(pair, patterns string) (values []string) {
	for name, value := range cookiesIn(pair) {
		if MatchCookie(patterns, name) != "" {
			values = append(values, value)
		}
	}
	return slices.Compact(values)
}

// CookieValues returns every value that some app might find for the cookies that fit.
func CookieValues(h http.Header, patterns string) (values []string) {
	for _, pair := range cookiePairs(h) {
		values = append(values, valuesIn(pair, patterns)...)
	}
	return values
}

// A Cookie is one that fits a pattern.
type Cookie struct{ Pattern, Name, Value string }

// PossibleCookies returns every cookie that fits and that some app might find,
// where [Cookies] would insist that all apps agree.
func PossibleCookies(h http.Header, patterns string) (cookies []Cookie) {
	for pattern := range strings.SplitSeq(patterns, "|") {
		for _, value := range CookieValues(h, pattern) {
			cookies = append(cookies, Cookie{Pattern: pattern, Value: value})
		}
	}
	return cookies
}

// MaxCookies is the most cookies that may fit the patterns for a session. It
// allows for the cookies of other apps on the same host.
const MaxCookies = 4

// Cookies returns the cookies that fit, in the order of the patterns, if every app
// would find the same value for each.
func Cookies(h http.Header, patterns string) (cookies []Cookie, _ *Error) {
	for _, pair := range cookiePairs(h) {
		if len(valuesIn(pair, patterns)) == 0 {
			continue
		}
		name, value, hasValue := strings.Cut(pair, "=")
		pattern := MatchCookie(patterns, name)
		if len(cookies) == MaxCookies || slices.ContainsFunc(cookies, func(c Cookie) bool { return MatchCookie(c.Name, name) != "" }) {
			return nil, repeated("cookie " + patterns)
		}
		isSpelledOut := name == pattern || strings.Contains(pattern, "*") && !strings.ContainsAny(name, "%*|!")
		if !hasValue || !isSpelledOut || strings.ContainsFunc(pair, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' || r == '\\' }) {
			return nil, badRequest("The cookie " + patterns + " is malformed.")
		}
		cookies = append(cookies, Cookie{pattern, name, strings.Trim(value, `"`)})
	}
	order := strings.Split(patterns, "|")
	slices.SortStableFunc(cookies, func(a, b Cookie) int { return slices.Index(order, a.Pattern) - slices.Index(order, b.Pattern) })
	return cookies, nil
}

// Drops reports whether [DropCookies] would remove a cookie with a name.
func Drops(patterns []string, name string) (drops bool) {
	for _, pattern := range patterns {
		if kept, keeps := strings.CutPrefix(pattern, "!"); keeps && MatchCookie(kept, name) != "" {
			return false
		}
		drops = drops || MatchCookie(pattern, name) != ""
	}
	return drops
}

// DropCookies removes whatever an app might take for a cookie that fits one of
// the patterns, unless it also fits one that starts with !.
func DropCookies(h http.Header, patterns []string) {
	if len(patterns) == 0 {
		return
	}
	ReplaceCookies(h, patterns, func(string) string { return "" })
}

// ReplaceCookies is [DropCookies], but puts what replace returns, if anything, in the
// place of each name=value that it removes.
func ReplaceCookies(h http.Header, patterns []string, replace func(pair string) string) {
	var kept []string
	for _, pair := range cookiePairs(h) {
		for name := range cookiesIn(pair) {
			if Drops(patterns, name) {
				pair = replace(pair)
				break
			}
		}
		if pair != "" {
			kept = append(kept, pair)
		}
	}
	h.Del("Cookie")
	if len(kept) > 0 {
		h.Set("Cookie", strings.Join(kept, "; "))
	}
}

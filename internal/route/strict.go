package route

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsSurely reports whether every app takes a request for the pattern's route and for no
// other. It is for routes that are let off a check, where [Pattern.HasPath] would let
// /health/../login off too. The path is as [RawPath] returns it.
func (p Pattern) IsSurely(method, rawPath string) bool {
	if p.method != "*" && method != p.method && (p.method != http.MethodGet || method != http.MethodHead) {
		return false
	}
	got := strings.Split(rawPath, "/")
	if len(got) < 2 || got[0] != "" {
		return false
	}
	for i, seg := range got[1:] {
		if isFinalSlash := seg == "" && i == len(got)-2; !isFinalSlash && !hasOneReading(seg) {
			return false
		}
	}
	// A PHP script runs whatever follows its name, so /login.php/health is not /{app}/health.
	script := slices.IndexFunc(got[:len(got)-1], func(seg string) bool { return strings.Contains(simplify(seg), ".php") })
	if script >= 0 && slices.ContainsFunc(p.written, isWildcard) {
		return false
	}
	return p.IsExactly(&http.Request{Method: p.method, URL: &url.URL{Path: Unescape(rawPath), RawPath: rawPath}})
}

// hasOneReading reports whether a segment is one name to every server, however often it decodes it.
func hasOneReading(seg string) bool {
	plain := Unescape(seg)
	return isPlainName(seg) && utf8.ValidString(plain) && plain == strings.TrimSpace(plain) &&
		!strings.ContainsAny(plain, "?#") && !strings.Contains(plain, "..") && !strings.ContainsFunc(plain, unicode.IsControl)
}

// IsEverything reports whether the pattern covers every method and every path.
func (p Pattern) IsEverything() bool { return p.method == "*" && p.open && len(p.segments) == 0 }

// Package route matches requests against patterns such as "POST /login".
//
// Apps accept many spellings of one path, and a spelling that the proxy misses
// is a door with no guard. So a pattern matches if any way in which an app
// might read the path fits it.
package route

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A Pattern is a method and a path. The method * is any method, the segment
// {name} is any one segment, a first or last {name...} is any number of them,
// and the path / is every path.
type Pattern struct {
	method, path string
	written      []string // the segments as configured
	segments     []string // and as compared
	open         bool     // any further segments may follow
	anywhere     bool     // any directories may come first
}

var syntax = regexp.MustCompile(`^\s*(\*|[A-Za-z-]+)\s+(/\S*)\s*$`)

// Parse reads a pattern.
func Parse(s string) (Pattern, error) {
	m := syntax.FindStringSubmatch(s)
	if m == nil {
		return Pattern{}, errors.New("is not a method and a path")
	}
	p := Pattern{method: strings.ToUpper(m[1]), path: m[2], written: strings.Split(m[2], "/")}
	if strings.ContainsAny(p.path, "?#*;") {
		return Pattern{}, errors.New("has a query, a parameter or a * in its path")
	}
	if last := p.written[len(p.written)-1]; p.path == "/" || isEllipsis(last) {
		p.open, p.written = true, p.written[:len(p.written)-1]
	}
	if len(p.written) > 2 && isEllipsis(p.written[1]) {
		p.anywhere, p.written = true, slices.Delete(p.written, 1, 2)
	}
	for i, seg := range p.written {
		if strings.ContainsAny(seg, "{}") && (!isWildcard(seg) || strings.Contains(seg, "...")) {
			return Pattern{}, errors.New("has a {name} that is not one whole segment, or a {name...} that is neither first nor last")
		}
		if p.written[i] = Unescape(seg); isDots(p.written[i]) {
			return Pattern{}, errors.New("has . or .. in its path")
		}
		if seg == "" {
			continue
		}
		if simplify(seg) == "" || strings.Contains(p.written[i], "\x00") {
			return Pattern{}, errors.New("has a blank segment or a NUL in its path")
		}
		p.segments = append(p.segments, simplify(seg))
	}
	if len(p.segments) > maxDepth {
		return Pattern{}, fmt.Errorf("has more than %d segments in its path", maxDepth)
	}
	return p, nil
}

func isWildcard(seg string) bool { return len(seg) > 2 && seg[0] == '{' && seg[len(seg)-1] == '}' }

func isEllipsis(seg string) bool { return isWildcard(seg) && strings.HasSuffix(seg, "...}") }

func (p Pattern) String() string { return p.method + " " + p.path }

// Below returns the pattern without a site's path at its start, if it has that.
func (p Pattern) Below(sitePath string) (below Pattern, ok bool) {
	if sitePath == "" || !IsUnder(p.path, sitePath) {
		return Pattern{}, false
	}
	below, err := Parse(p.method + " " + cmp.Or(p.path[len(sitePath):], "/"))
	return below, err == nil
}

// HasMethod reports whether the pattern covers a method. GET covers HEAD.
func (p Pattern) HasMethod(method string) bool {
	return p.method == "*" || strings.EqualFold(method, p.method) ||
		p.method == http.MethodGet && strings.EqualFold(method, http.MethodHead)
}

// HasPath reports whether an app might take the path for the pattern's.
func (p Pattern) HasPath(path Path) bool {
	if p.anywhere {
		return slices.ContainsFunc(path, p.fitsAnywhere)
	}
	return slices.ContainsFunc(path, p.fits)
}

func (p Pattern) fitsAnywhere(got []string) bool {
	for dirs := range len(got) + 1 {
		if p.fits(got[dirs:]) {
			return true
		}
	}
	return len(got) > maxDepth // the reading may have been cut before the part that fits
}

func (p Pattern) fits(got []string) bool {
	last := len(p.segments) - 1
	// More may follow an open pattern, or a PHP script, which runs whatever follows its name.
	if len(got) > len(p.segments) && (p.open || last >= 0 && strings.HasSuffix(p.segments[last], ".php")) {
		got = got[:len(p.segments)]
	}
	if len(got) != len(p.segments) {
		return false
	}
	for i, want := range p.segments {
		// Rails and others take a format, as in /login.json.
		rest, ok := strings.CutPrefix(got[i], want)
		if fits := ok && (rest == "" || i == last && rest[0] == '.'); !fits && !isWildcard(want) {
			return false
		}
	}
	return true
}

// IsExactly reports whether a request is spelled just as the pattern is, so
// that the app's answer is sure to come from the route that was meant.
func (p Pattern) IsExactly(r *http.Request) bool {
	if p.method != "*" && r.Method != p.method {
		return false
	}
	got := strings.Split(RawPath(r.URL), "/")
	if p.anywhere && len(got) > maxDepth {
		return false
	}
	for !p.spells(got) {
		// What follows a PHP script is that script's argument, so a script is no directory.
		if !p.anywhere || len(got) < 2 || !isPlainName(got[1]) || strings.Contains(simplify(got[1]), ".php") {
			return false
		}
		got[1] = got[0]
		got = got[1:]
	}
	return true
}

func isPlainName(seg string) bool {
	plain := Unescape(seg)
	return plain != "" && !isDots(plain) && !strings.ContainsAny(plain, `/\;%`)
}

func (p Pattern) spells(got []string) bool {
	var whole []string
	if p.open && len(got) >= len(p.written) {
		got, whole = got[:len(p.written)], got
	}
	isSame := func(want, got string) bool {
		if isWildcard(want) {
			return isPlainName(got)
		}
		return got == want || got == url.PathEscape(want)
	}
	climbs := func(seg string) bool { return strings.Contains(Unescape(seg), "..") }
	return slices.EqualFunc(p.written, got, isSame) && (len(p.segments) == 0 || !slices.ContainsFunc(whole, climbs))
}

// Any reports whether one of the patterns matches a method and a path.
func Any(patterns []Pattern, method string, path Path) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.HasMethod(method) && p.HasPath(path) })
}

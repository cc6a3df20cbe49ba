package ident

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold removes compatibility forms, marks, invisible characters, white space,
// bytes that are not UTF-8, and case. Merging too much only makes two names
// share a budget, while merging too little would give one name several.
func Fold(s string) string {
	if isFolded(s) {
		return s
	}
	if !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.Map(asciiRune, s)
	}
	// Folding case can bring back composed letters, hence the second pass.
	s = norm.NFKD.String(strings.ToValidUTF8(s, ""))
	s = norm.NFKD.String(cases.Fold().String(s))
	return strings.Map(anyRune, s)
}

// isFolded is quick to pass the usual name, which is ASCII and in lower case.
func isFolded(s string) bool {
	for i := range len(s) {
		if r := rune(s[i]); r >= utf8.RuneSelf || asciiRune(r) != r {
			return false
		}
	}
	return true
}

func asciiRune(r rune) rune {
	if r <= ' ' || r == unicode.MaxASCII {
		return -1
	}
	return lowerRune(r)
}

var invisible = []*unicode.RangeTable{
	unicode.M, unicode.Cc, unicode.Cf, unicode.White_Space, unicode.Other_Default_Ignorable_Code_Point,
}

const brailleBlank = '\u2800'

func anyRune(r rune) rune {
	if r == utf8.RuneError || r == brailleBlank || unicode.In(r, invisible...) {
		return -1
	}
	// Case folding keeps a few letters apart that an app's upper-casing joins,
	// such as i and the dotless ı.
	return unicode.ToLower(unicode.ToUpper(r))
}

func lowerRune(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// LowerASCII lowers A to Z and leaves every other byte as it is.
func LowerASCII(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return lowerRune(r) != r }) {
		return s
	}
	b := []byte(s)
	for i, c := range b {
		b[i] = byte(lowerRune(rune(c)))
	}
	return string(b)
}

// Clip returns at most limit bytes of s, without cutting a character in two.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := limit
	for end > 0 && limit-end < utf8.UTFMax-1 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}

// separators may stand between the letters and digits of an ordinary name.
const separators = `._-+@'\`

func isSeparator(c byte) bool {
	return c < 'a' && (c < '0' || c > '9') && strings.IndexByte(separators, c) >= 0 // most bytes end at the first tests
}

// trimSeparators removes those at either end of a name, and all but the first of
// each run. MediaWiki, for one, takes _mara__ for mara.
func trimSeparators(s string) string {
	if s != "" && (isSeparator(s[0]) || isSeparator(s[len(s)-1])) {
		s = strings.Trim(s, separators)
	}
	var kept []byte // nil until there is a run
	for i := 1; i < len(s); i++ {
		switch inRun := isSeparator(s[i]) && isSeparator(s[i-1]); {
		case inRun && kept == nil:
			kept = []byte(s[:i])
		case !inRun && kept != nil:
			kept = append(kept, s[i])
		}
	}
	if kept == nil {
		return s
	}
	return string(kept)
}

// IsOdd reports whether a name has characters beyond letters, marks, digits, spaces
// and separators. Apps strip or rewrite those in ways that no folding can foresee:
// WordPress takes admin<x1> for admin.
func IsOdd(name string) bool {
	return strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Zs) && !strings.ContainsRune(separators, r)
	})
}

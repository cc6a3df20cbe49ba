package learn

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/slowdoor/slowdoor/internal/credential"
)

// These are parts of a character class.
const (
	plainCharacters = `\w .+@'`
	allLetters      = `\p{Lu}\p{Ll}\p{Lo}\pM\p{Nd}`
	// Counting takes each of these for its plain letter, which it does not do for ø or æ.
	accentedLetters = `À-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ýÿ-ďĒ-ĥĨ-İĴ-ķĹ-ľŃ-ňŌ-őŔ-ťŨ-ž`
)

// nonLatinLetters is a class of its own, since it is written as what it is not.
const nonLatinLetters = `[^\PL\p{Lm}\p{Latin}]`

var withAccents = strings.NewReplacer("a", "á", "e", "é", "i", "í", "o", "ó", "u", "ú")

// namePattern returns the widest pattern that gives an account no further names, as
// far as two spellings of the typed name show. getsIn tries one with the right password.
func namePattern(typed string, getsIn func(name string) bool) string {
	class, orElse := plainCharacters+allLetters, ""
	if letters := []rune(typed); len(letters) > 0 && getsIn(string(letters[0])+"я"+string(letters[1:])) {
		// The app drops the letters that it does not know.
		class = plainCharacters
	} else if accented := withAccents.Replace(typed); accented != typed && getsIn(accented) {
		// The app reads á as a, so it may well read ø as o.
		class, orElse = plainCharacters+accentedLetters+`\pM`, nonLatinLetters
	}
	pattern := func() string {
		if orElse == "" {
			return `[` + class + `-]`
		}
		return `([` + class + `-]|` + orElse + `)`
	}
	// The name that was typed shows what else the app's names can have.
	for _, c := range typed {
		switch {
		case regexp.MustCompile(pattern()).MatchString(string(c)):
		case unicode.IsLetter(c):
			class += allLetters
		default:
			class += fmt.Sprintf(`\x{%X}`, c)
		}
	}
	return pattern() + "*"
}

// untried is for a pattern that the app cannot be asked about.
func untried(string) bool { return false }

// acceptsName reports whether the right password gets in under another name.
func (f *formLesson) acceptsName(name string) bool {
	return f.signedIn != nil && f.getsIn(f.logIn(retry{values: map[credential.Source]string{f.user: name}}))
}

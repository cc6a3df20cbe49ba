package ident

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// People type passwords into the name field, and programs send tokens there. This
// file tells such text from ordinary names and keys, so that it is not kept.
const (
	shortestSecret = 8

	// A run of the characters of base64 looks random if it is this long
	// and changes this often between letters and digits, or from small letters to capitals.
	randomRun, randomChanges = 16, 5

	// No name has so many ASCII letters and digits in a row.
	longestWord = 31
)

var uuid = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// LooksSecret reports whether a name or a limit's key might be a password or a token:
// it has odd characters, or upper and lower case with digits, or a long random run.
func LooksSecret(text string) bool {
	if len(text) < shortestSecret || len(text) < randomRun && isPlain(text) {
		return false
	}
	if hasRandomRun(text) || len(text) >= len("00000000-0000-0000-0000-000000000000") && uuid.MatchString(text) {
		return true
	}
	// Mail addresses are often written with capitals, as in John.Smith2@Example.org.
	_, domain, _ := strings.Cut(text, "@")
	isMail := strings.Contains(strings.Trim(domain, "."), ".")

	// These join the parts of ordinary names and keys, as in CORP\mara or tenant:acme.
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(`\/:|=,"`, r) }) {
		// What folding removes is only a disguise for the name that is left.
		if IsOdd(part) && IsOdd(Fold(part)) || !isMail && mixesCasesAndDigits(part) {
			return true
		}
	}
	return false
}

// isPlain is quick to pass the usual name.
func isPlain(text string) bool {
	for _, c := range []byte(text) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '.' && c != '@' {
			return false
		}
	}
	return true
}

func mixesCasesAndDigits(text string) bool {
	return strings.ContainsFunc(text, unicode.IsDigit) && strings.ContainsFunc(text, unicode.IsUpper) && strings.ContainsFunc(text, unicode.IsLower)
}

func hasRandomRun(text string) bool {
	var (
		run, word, changes int
		last               rune // the letter or digit before this one
	)
	for _, r := range text {
		switch {
		case strings.ContainsRune("-_+/", r):
			run, word, last = run+1, 0, 0
		case r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r):
			run, word, changes, last = 0, 0, 0, 0
		default:
			if last != 0 && (unicode.IsDigit(r) != unicode.IsDigit(last) || unicode.IsLower(last) && unicode.IsUpper(r)) {
				changes++
			}
			run, word, last = run+1, word+1, r
		}
		if word > longestWord || run >= randomRun && changes >= randomChanges {
			return true
		}
	}
	return false
}

const hiddenPrefix = "(hidden:"

// Hidden returns what is shown in place of a text, given a keyed hash of it. So few
// bits tell one text from another in a log, and do not identify a password.
func Hidden(keyedHash uint32) string { return fmt.Sprintf("%s%08x)", hiddenPrefix, keyedHash) }

// IsHidden reports whether a name, which may follow a realm, is one that [Hidden] has made.
func IsHidden(name string) bool { return strings.Contains(name, hiddenPrefix) }

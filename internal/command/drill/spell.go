package drill

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These are the ways to respell a text, from which the tables of disguises are built.

func same(s string) string { return s }

func around(before, after string) func(string) string {
	return func(s string) string { return before + s + after }
}

func prefix(text string) func(string) string { return around(text, "") }

func suffix(text string) func(string) string { return around("", text) }

func replacing(old, with string) func(string) string {
	return func(s string) string { return strings.ReplaceAll(s, old, with) }
}

// inside puts a text after the first character.
func inside(text string) func(string) string {
	return func(s string) string {
		_, size := utf8.DecodeRuneInString(s)
		return s[:size] + text + s[size:]
	}
}

// lastLetter replaces the last ASCII letter, if there is one.
func lastLetter(spell func(rune) string) func(string) string {
	return func(s string) string {
		i := strings.LastIndexFunc(s, func(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) })
		if i < 0 {
			return s
		}
		return s[:i] + spell(rune(s[i])) + s[i+1:]
	}
}

func percentEscape(r rune) string { return fmt.Sprintf("%%%02x", r) }

func utf7Escape(r rune) string {
	return "+" + base64.RawStdEncoding.EncodeToString([]byte{0, byte(r)}) + "-"
}

package gate

import (
	"net/mail"
	"strings"

	"github.com/slowdoor/slowdoor/internal/ident"
)

// longestAddress is the most bytes that SMTP allows.
const longestAddress = 254

// IsAddress reports whether a text is one bare e-mail address. Its domain must have a dot,
// which tells it from such names as MediaWiki's Mara@bot.
func IsAddress(text string) bool {
	if len(text) > longestAddress {
		return false
	}
	parsed, err := mail.ParseAddress(text)
	return err == nil && parsed.Address == text && strings.Contains(text[strings.LastIndex(text, "@"):], ".")
}

// SameAddress reports whether two texts are one e-mail address, in any case.
func SameAddress(a, b string) bool { return a != "" && ident.LowerASCII(a) == ident.LowerASCII(b) }

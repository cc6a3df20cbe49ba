package gate

import (
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// In some apps a signed-in user can make any request look like a login, and their
// cookies cannot be dropped. A test can then ask for a cookie whose value is the
// name that the attempt is counted under, by one of these placeholders.
const (
	userPlaceholder  = "{user}" // as the guard compares accounts
	titlePlaceholder = "{User}" // as a wiki writes a name
)

// NamesUser reports whether the cookie's value has to be the user's name.
func (g CookieGlob) NamesUser() bool {
	return g.value.pattern == userPlaceholder || g.value.pattern == titlePlaceholder
}

// namesUser reports whether a cookie's value fits a placeholder. Names are not
// folded here, since anyone may register a name that looks like someone else's.
func (a *Answer) namesUser(placeholder, value string) bool {
	name, err := url.PathUnescape(value)
	switch {
	case a.attempt == nil: // the drill and learn judge answers too, and have only one user
		return true
	case err != nil:
		return false
	case placeholder == titlePlaceholder:
		return asTitle(name) == asTitle(a.attempt.login.User)
	default:
		return a.attempt.Names.SameAccount(name, a.attempt.login.User)
	}
}

// asTitle gives a name a capital first letter, single spaces and composed accents.
func asTitle(name string) string {
	name = strings.Join(strings.Fields(norm.NFC.String(name)), " ")
	first, size := utf8.DecodeRuneInString(name)
	return string(unicode.ToUpper(first)) + name[size:]
}

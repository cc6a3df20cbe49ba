package credential

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// authorization is the header's grammar in RFC 9110: a scheme, and then either
// one token or a list of parameters. Tokens and values may have any visible
// ASCII character that separates nothing, since real ones, such as Laravel's
// 1|abc and the signatures of S3, go beyond the standard's alphabet.
var authorization = func() *regexp.Regexp {
	const (
		word      = `[!#-+\--~]+` // visible ASCII, but no comma or quote
		quoted    = `"(?:[ !#-\[\]-~]|\\[ -~])*"`
		parameter = `[\w.-]+ *= *(?:` + word + `|` + quoted + `)`
	)
	return regexp.MustCompile(`^` + word + `(?: +(?:` + word + `|` + parameter + `(?: *, *` + parameter + `)*,?))?$`)
}()

// randomToken matches the schemes whose one token can contain any letters by chance.
var randomToken = regexp.MustCompile(`(?i)^(?:bearer|token|negotiate|ntlm) +[^ ]+$`)

// CheckAuthorization rejects an Authorization header in which an app might find
// Basic credentials where [Request.HasBasic] finds none. Apps are lenient in
// many ways. Gitea skips any Unicode space before the scheme, and others search
// the whole value for the word Basic.
func (r *Request) CheckAuthorization() *Error {
	switch lines := r.http.Header["Authorization"]; {
	case len(lines) > 1:
		return repeated("Authorization header")
	case len(lines) == 0 || lines[0] == "":
		return nil
	case !authorization.MatchString(lines[0]):
		return badRequest("The Authorization header is malformed.")
	case !r.HasBasic() && strings.Contains(strings.ToLower(lines[0]), "basic") && !randomToken.MatchString(lines[0]):
		return badRequest("The Authorization header has Basic in the wrong place.")
	}
	return nil
}

// HasBasic reports whether the scheme of the Authorization header is Basic.
func (r *Request) HasBasic() bool {
	scheme, _, _ := strings.Cut(r.http.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "basic")
}

// likeAuthorization matches the names of headers that some app reads in place of
// Authorization, such as Nextcloud's XAuthorization and Symfony's Php-Auth-User.
var likeAuthorization = regexp.MustCompile(`(?i).authorization$|^php.auth.`)

// RemoveOtherBasic deletes the headers besides Authorization in which an app might
// find Basic credentials, except those that a login reads. One that plainly has
// another scheme stays, since some apps take their tokens there.
func RemoveOtherBasic(h http.Header, except []string) {
	for name, lines := range h {
		if len(name) < len("Php-Auth-Pw") || name == "Authorization" || !likeAuthorization.MatchString(name) || slices.Contains(except, name) {
			continue
		}
		alone := NewRequest(&http.Request{Header: http.Header{"Authorization": lines}})
		if !strings.Contains(lines[0], " ") || strings.EqualFold(name[:3], "php") || alone.CheckAuthorization() != nil || alone.HasBasic() {
			delete(h, name)
		}
	}
}

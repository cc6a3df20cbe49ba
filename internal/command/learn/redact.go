package learn

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A redactor is the values that were typed. It takes them, and whatever looks like
// a token, out of the paths and cookies' names that go into the settings. That
// keeps them secret, and makes the settings fit other users and installations.
type redactor []string

func (r redactor) hides(text string) bool {
	return text != "" && slices.ContainsFunc(r, func(value string) bool { return strings.EqualFold(strings.TrimSpace(value), text) })
}

var (
	longNumber = regexp.MustCompile(`^\d{6,}$`)
	// The path /admin/login is not made of the name of a user called admin.
	appsOwnWord = regexp.MustCompile(`^(admin|administrator|user|login|auth|account|api|app)$`)
)

// path puts a wildcard in the place of each segment that is a value.
func (r redactor) path(path, wildcard string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segment, _, _ = strings.Cut(segment, ";") // such as ;jsessionid=
		isToken := looksRandom(segment) && !strings.Contains(segment, ".") || longNumber.MatchString(segment)
		if segments[i] = segment; isToken || r.hides(segment) && !appsOwnWord.MatchString(segment) {
			segments[i] = wildcard
		}
	}
	return strings.Join(segments, "/")
}

var hash = regexp.MustCompile(`[0-9a-f]{8,}|[0-9A-F]{8,}`)

// inName finds a host or its port in a cookie's name, as in user-127-0-0-1-8080.
func inName(host string) *regexp.Regexp {
	u := url.URL{Host: host}
	words := strings.FieldsFunc(u.Hostname(), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	hostname, port := strings.Join(words, `[\W_]?`), cmp.Or(u.Port(), "80")
	return regexp.MustCompile(cmp.Or(hostname, "localhost") + `([\W_]?` + port + `)?|` + port)
}

// cookie returns a glob for a cookie's name, with * for a hash, a user's name or the
// host in it. The host is learn's own, and will be another when the settings are used.
func (r redactor) cookie(name, host string) string {
	glob := inName(host).ReplaceAllString(hash.ReplaceAllString(name, "*"), "*")
	for _, word := range strings.FieldsFunc(glob, func(c rune) bool { return strings.ContainsRune("_-.", c) }) {
		if r.hides(word) && !appsOwnWord.MatchString(word) {
			glob = strings.ReplaceAll(glob, word, "*")
		}
	}
	if strings.Trim(glob, "*_-.") == "" {
		return name // it would fit every cookie
	}
	return glob
}

func fits(glob, name string) bool {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$").MatchString(name)
}

// route returns a submission's method and path as a pattern.
func (r redactor) route(s *submission) string {
	return s.method + " " + r.path(cmp.Or(s.target.EscapedPath(), "/"), "{id}")
}

var plainScalar = regexp.MustCompile(`^[A-Za-z_/]([\w/:. -]*[\w/])?$`)

// scalar quotes a text if YAML needs that.
func scalar(text string) string {
	switch {
	case plainScalar.MatchString(text) && !strings.Contains(text, ": ") && !strings.EqualFold(text, "null"):
		return text
	case strings.ContainsAny(text, `"\`) && !strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsPrint(c) }):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(text)
}

func list(texts []string) string {
	var items []string
	for _, text := range texts {
		items = append(items, scalar(text))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func oneOrList(texts []string) string {
	if len(texts) == 1 {
		return scalar(texts[0])
	}
	return list(texts)
}

package learn

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/language"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/route"
)

// matchRoutes returns the login's route, and the others at which a web server
// usually runs the same script.
func (l *lesson) matchRoutes() []string {
	method, seen, _ := strings.Cut(l.hide.route(l.right), " ")
	paths := []string{seen}
	before, _, hasScript := strings.Cut(seen, ".php")
	switch script := before + ".php"; {
	case hasScript:
		// A pattern for a script also covers whatever follows its name.
		paths = append(paths, script)
		if dir, name := path.Split(script); name == "index.php" {
			paths = append(paths, dir, dir+strings.TrimPrefix(seen[len(script):], "/"))
		}
		if l.form != nil && l.formPage().Path != "/" {
			paths = append(paths, l.hide.path(cmp.Or(l.formPage().EscapedPath(), seen), "{id}"))
		}
	case l.runsPHP && strings.HasSuffix(seen, "/"):
		paths = append(paths, seen+"index.php", "/index.php"+seen)
	case l.runsPHP:
		paths = append(paths, "/index.php"+seen)
	}
	if rest, found := withoutLanguage(seen); found {
		paths = append(paths, "/{language}"+rest)
	}
	if slices.Contains(paths, "/") {
		paths = []string{seen, "/"}
	}

	var routes []string
	for _, p := range paths {
		if text := method + " " + p; !slices.Contains(routes, text) {
			routes = append(routes, text)
		}
	}
	return routes
}

var languagePrefix = regexp.MustCompile(`^/([a-z]{2})(?:[-_][A-Za-z]{2,4})?(/.+)`)

// withoutLanguage returns /login for /de/login or /pt-br/login.
func withoutLanguage(path string) (rest string, found bool) {
	m := languagePrefix.FindStringSubmatch(path)
	if m == nil {
		return path, false
	}
	if _, err := language.ParseBase(m[1]); err != nil {
		return path, false
	}
	return m[2], true
}

// addOtherPaths sends the login to the paths at which apps often take it too, and
// adds those where the right password gets in and a wrong one does not.
func (f *formLesson) addOtherPaths(login *loginEntry) {
	seen := f.right.target.Path
	if f.signedIn == nil || f.hide.path(seen, "*") != seen || seen != f.right.target.EscapedPath() {
		return
	}
	dir, _ := path.Split(seen)
	bare, _ := withoutLanguage(seen)
	trimmed := strings.TrimSuffix(seen, "/")
	// The widest patterns come first. One with a wildcard has a path to try.
	for _, other := range []struct{ pattern, path string }{
		{pattern: "/"},
		{"/{dirs...}" + seen, "/slowdoor/learn" + seen},
		{"/{language}" + bare, "/en" + bare},
		{pattern: bare},
		{trimmed + "/{rest...}", trimmed + "/slowdoor"},
		{pattern: "/index.php" + seen},
		{pattern: dir + "index.php"},
		{pattern: strings.TrimSuffix(seen, ".php")},
	} {
		try := retry{path: cmp.Or(other.path, other.pattern)}
		if covers(login.match, try.path) || !f.getsIn(f.logIn(try)) {
			continue
		}
		if try.values = f.wrongLogin(); !f.getsIn(f.logIn(try)) {
			login.match = append(login.match, f.right.method+" "+other.pattern)
		}
	}
}

func covers(routes []string, path string) bool {
	return slices.ContainsFunc(routes, func(text string) bool {
		pattern, err := route.Parse(text)
		return err == nil && pattern.HasPath(route.ReadTarget(path))
	})
}

func coversEveryPath(routes []string) bool {
	return slices.ContainsFunc(routes, func(text string) bool { return strings.HasSuffix(text, " /") })
}

// sharesItsRoute reports whether the login's routes may also take a form that has
// the password's field and not the name's, such as one to change a password.
func (l *lesson) sharesItsRoute(routes []string, user credential.Source) bool {
	if coversEveryPath(routes) || strings.Contains(l.right.target.Path, "/index.") {
		return true
	}
	if slices.ContainsFunc(l.routes[redactor{l.User}.route(l.right)], func(s *submission) bool {
		return s.value(l.secret()) != "" && !slices.Contains(sourcesOf(s.fields), user)
	}) {
		return true
	}
	return slices.ContainsFunc(l.forms, func(f *form) bool {
		_, hasSecret := f.input(l.secret().Name)
		_, hasName := f.input(user.Name)
		return f != l.form && f.action.Path == l.right.target.Path && hasSecret && !hasName
	})
}

//go:build unix

package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// callXMLRPC sends a call whose parameters are strings, or XML if they start with <struct>.
func callXMLRPC(c webtest.Client, path, method string, params []string, headers ...string) webtest.Response {
	var body strings.Builder
	fmt.Fprintf(&body, "<?xml version='1.0'?>\n<methodCall><methodName>%s</methodName><params>", method)
	for _, value := range params {
		if !strings.HasPrefix(value, "<struct>") {
			value = "<string>" + html.EscapeString(value) + "</string>"
		}
		fmt.Fprintf(&body, "<param><value>%s</value></param>\n", value)
	}
	return c.Do("POST "+path, body.String()+"</params></methodCall>", append(headers, "Content-Type: text/xml")...)
}

func isXMLRPCResult(r webtest.Response) bool { return strings.Contains(r.Body, "<params>") }

func basicHeader(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// setsCookie reports whether an answer leaves a cookie set whose name starts with a prefix.
func setsCookie(r webtest.Response, prefix string) (isSet bool) {
	for _, line := range r.Header["Set-Cookie"] {
		if strings.HasPrefix(line, prefix) {
			isSet = !strings.Contains(line, "Max-Age=0")
		}
	}
	return isSet
}

// testSpellingsAreReal checks that the app, unguarded, takes each spelling for mara.
func (p presetTrial) testSpellingsAreReal(t *testing.T) {
	for _, name := range p.spellings {
		if !p.doors[0].try(visitor(p.app.direct, 0), name, appPassword) {
			t.Errorf("the app itself does not take %q, so it tests nothing", name)
		}
	}
}

// wantNoRewrittenNames puts every character that a preset allows into a name, and has
// the app clean that name. The result must be counted as the name itself is, or the
// character would buy a new budget. The PHP code defines clean($name).
func wantNoRewrittenNames(t *testing.T, app *realApp, site *phpSite, code string) {
	login := must(config.Load(config.Input{YAML: []byte("app: " + app.name), Offline: true})).Logins[0]
	var names []string
	for r := range unicode.MaxRune {
		// The letters of Chinese and Korean are many, and alike.
		isSampled := r%64 == 0 || !unicode.In(r, unicode.Han, unicode.Hangul)
		if name := "a" + string(r) + "1"; utf8.ValidRune(r) && isSampled && login.NamePattern.MatchString(name) {
			names = append(names, name)
		}
	}
	list := write(t, site.dir, "names.json", string(must(json.Marshal(names))))
	output, err := site.php("-r", code+`echo json_encode(array_map('clean', json_decode(file_get_contents($argv[1]))));`, list).Output()
	var cleaned []string
	if json.Unmarshal(output, &cleaned) != nil || len(cleaned) != len(names) || len(names) < 62 {
		t.Fatalf("for %d names PHP says %.500q: %v", len(names), output, err)
	}
	for i, name := range names {
		if !login.Names.SameBudget(name, cleaned[i]) {
			t.Errorf("the app takes %+q for %+q", name, cleaned[i])
		}
	}
}

// withSessionOf returns a visitor who has the app's cookies of another, but not the device cookie.
func withSessionOf(c webtest.Client, n int) webtest.Client {
	next, base := visitor(c, n), must(url.Parse(c.Base))
	next.Jar.SetCookies(base, slices.DeleteFunc(c.Jar.Cookies(base), func(c *http.Cookie) bool { return c.Name == deviceCookie }))
	return next
}

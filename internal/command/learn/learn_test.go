package learn_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor/internal/command/learn"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestShapesOfLogin(t *testing.T) {
	const json = "Content-Type: application/json"
	type answer struct {
		status       int
		header, body string
	}
	for name, c := range map[string]struct {
		request, body, header string // with PASSWORD in them
		wrong, right          answer
		want                  string
	}{
		"JSON, told apart by its body": {
			"POST /api/login", `{"account":{"email":"a@b","pw":"PASSWORD"},"device":"x"}`, json,
			answer{200, "", `{"message":"no"}`}, answer{200, "", `{"message":"yes","data":{"token":"t"}}`},
			`match: POST /api/login|user: json:account.email|secret: json:account.pw|success: {status: [200], body: "\"token\""}`,
		},
		"two redirects": {
			"POST /login?next=/", "user[name]=mara&user[password]=PASSWORD&commit=Go", webtest.FormType,
			answer{303, "Location: /login?user=mara", ""}, answer{303, "Location: /files", ""},
			`match: POST /login|user: "form:user[name]"|secret: "form:user[password]"|failure: {location: /login}|success: {status: [303]}`,
		},
		"a redirect with a session": {
			"POST /login", "user=mara&password=PASSWORD", webtest.FormType,
			answer{200, "", ""}, answer{302, "Location: /\nSet-Cookie: sid=1", ""},
			`match: POST /login|user: form:user|secret: form:password|success: {status: [302], cookie: sid}|drop_cookies: [sid]`,
		},
		"a shared secret, told apart by a cookie": {
			"POST /", "passphrase=PASSWORD", webtest.FormType,
			answer{200, "Set-Cookie: lang=en", ""}, answer{200, "Set-Cookie: sid=1", ""},
			`match: POST /|secret: form:passphrase|success: {status: [200], cookie: sid}|drop_cookies: [sid]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				a := c.wrong
				if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "right") {
					a = c.right
				}
				for line := range strings.Lines(a.header) {
					name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
					w.Header().Set(name, value)
				}
				w.WriteHeader(a.status)
				fmt.Fprint(w, a.body)
			}))
			defer app.Close()
			upstream, _ := url.Parse(app.URL)
			watcher := learn.NewWatcher(upstream, io.Discard)
			front := httptest.NewServer(watcher)
			defer front.Close()

			client := webtest.Client{T: t, Base: front.URL}
			client.Do("POST /search", "q=cats", webtest.FormType)
			passwords := []string{"wrong", "wrong2", "right"}
			if c.right.status == http.StatusFound {
				passwords[0] = "right" // by mistake, which must not turn the test round
			}
			for _, password := range passwords {
				client.Do(c.request, strings.Replace(c.body, "PASSWORD", password, 1), c.header)
			}
			if len(watcher.Entry) == 0 {
				t.Fatal("nothing has been learned")
			}
			entry := <-watcher.Entry
			if _, err := config.Load(config.Input{YAML: []byte(entry), Flags: map[string]string{"upstream": app.URL}}); err != nil {
				t.Error(err)
			}
			settings := regexp.MustCompile(`(?m)\b[a-z_]+: [^#\n]*$`).FindAllString(entry, -1)
			if diff := cmp.Diff(c.want, strings.Join(settings, "|")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

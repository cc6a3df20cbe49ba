package route_test

import (
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/route"
)

func TestOnlyAPlainSpellingIsSurelyARoute(t *testing.T) {
	for pattern, requests := range map[string]struct{ surely, perhapsNot string }{
		"GET /health": {
			"GET /health,HEAD /health",
			"POST /health,get /health,GET /Health,GET /health/,GET //health,GET /health;x,GET /health.json,GET /%68ealth," +
				"GET /health/../login,GET /login/../health,GET /./health,GET /health%00,GET /health%20,GET health,GET ",
		},
		"* /static/{file...}": {
			"GET /static,GET /static/,PUT /static/a/b.css,GET /static/a%20b.png,GET /static/%C3%A4.png",
			"GET /static/../login,GET /static/..;/login,GET /static/%2e%2e/login,GET /static/%252e%252e/login,GET /static/..%5clogin," +
				"GET /static/a%2fb,GET /static//a,GET /static/%c0%ae%c0%ae/login,GET /static/.%09./login,GET /staticky",
		},
		"GET /{app}/health":     {"GET /blog/health", "GET /login.php/health,GET /login%3f/health,GET /login%23/health,GET /login;/health,GET //health"},
		"GET /{dirs...}/health": {"GET /health,GET /a/b/health", "GET /a/login.php/health,GET /a/../health"},
		"GET /index.php/health": {"GET /index.php/health", "GET /index.php/health/x"},
		"OPTIONS /":             {"OPTIONS /,OPTIONS /a/b", "GET /,OPTIONS *"},
	} {
		p, err := route.Parse(pattern)
		if err != nil {
			t.Fatal(err)
		}
		for want, list := range map[bool]string{true: requests.surely, false: requests.perhapsNot} {
			for request := range strings.SplitSeq(list, ",") {
				if method, path, _ := strings.Cut(request, " "); p.IsSurely(method, path) != want {
					t.Errorf("%s, for %s: want %v", pattern, request, want)
				}
			}
		}
	}
}

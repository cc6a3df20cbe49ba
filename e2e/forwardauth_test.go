//go:build unix

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const apiToken = "the-api-token-0123456789"

func TestForwardAuth(t *testing.T) {
	for name := range frontProxies {
		t.Run(name, func(t *testing.T) { testForwardAuth(t, name) })
	}
}

func testForwardAuth(t *testing.T, name string) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/forbidden" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(w, "app %s %s", r.Header.Get("X-Slowdoor-Token"), must(io.ReadAll(r.Body)))
	}))
	defer app.Close()
	gate := slowdoor(t, []string{"SLOWDOOR_API_TOKEN=" + apiToken}, "serve", "--config", write(t, t.TempDir(), "slowdoor.yaml", shownBlocks("forward-auth.md", "yaml")[0]))
	gateAddress := gate.Await(`api_listening address=(\S+)`)
	front := startFront(t, name, "forward-auth.md", "127.0.0.1:8081", gateAddress, "127.0.0.1:3000", app.Listener.Addr().String(), "API_TOKEN", apiToken)

	if got := front.Do("POST /login", "body"); got.Status != 200 || got.Body != "app  body" {
		t.Errorf("a POST got %d %q", got.Status, got.Body)
	}
	if got := front.Do("GET /forbidden", "").Status; got != 403 {
		t.Errorf("the app's own 403 became %d", got)
	}

	// The client cannot talk its way into another route or another address.
	var last webtest.Response
	for i := range 6 {
		last = front.Do(fmt.Sprintf("GET /reports/%d/pdf?a=b", i), "", from(i), "Authorization: Bearer its-own",
			"X-Forwarded-Uri: /", "X-Forwarded-Method: PUT", "X-Slowdoor-Token: forged")
		if (last.Status == 200) != (i < 5) {
			t.Errorf("request %d got %d %s", i+1, last.Status, last.Body)
		}
	}
	if h := last.Header; last.Status != 429 || h.Get("Retry-After") == "" || h.Get("X-RateLimit-Limit") != "5" || h.Get("X-RateLimit-Remaining") != "0" ||
		h.Get("Cache-Control") != "no-store" || h.Get("Content-Type") != "application/json" || !strings.HasPrefix(last.Body, `{"detail":"Too many`) {
		t.Errorf("the refusal is %d %v %s", last.Status, h, last.Body)
	}

	api := webtest.Client{T: t, Base: "http://" + gateAddress}
	for range 20 {
		api.Do("POST /api/v0/record", `{"ip":"127.0.0.1"}`, "Authorization: Bearer "+apiToken)
	}
	if login, other := front.Do("POST /login", "body").Status, front.Do("GET /", "").Status; login != 429 || other != 200 {
		t.Errorf("a locked address got %d for the login and %d elsewhere", login, other)
	}

	if gate.Stop(); front.Do("GET /", "").Status < 500 {
		t.Error("a request passed while slowdoor was down")
	}
}

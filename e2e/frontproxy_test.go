//go:build unix

package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A frontProxy is a program that the manual puts before slowdoor.
type frontProxy struct {
	language string // of its blocks in the manual
	launch   func(t *testing.T, program, config, address string)
}

var frontProxies = map[string]frontProxy{
	"nginx": {"nginx", func(t *testing.T, program, config, _ string) { startNginx(t, program, config) }},
	"caddy": {"caddyfile", func(t *testing.T, program, config, _ string) {
		dir := t.TempDir()
		file := write(t, dir, "Caddyfile", "{\n\tadmin off\n}\n"+config)
		cmd := exec.Command(program, "run", "--config", file, "--adapter", "caddyfile")
		cmd.Env = []string{"HOME=" + dir}
		proctest.Launch(t, cmd)
	}},
	"traefik": {"yml", func(t *testing.T, program, config, address string) {
		proctest.Launch(t, exec.Command(program, "--global.checknewversion=false", "--global.sendanonymoususage=false",
			"--entrypoints.web.address="+address, "--providers.file.filename="+write(t, t.TempDir(), "routes.yml", config)))
	}},
}

// startFront runs a program with its block from a page of the manual, after
// replacing each old text with the new one that follows it.
func startFront(t *testing.T, name, page string, oldNew ...string) webtest.Client {
	p, address := frontProxies[name], proctest.FreeAddress()
	_, port, _ := net.SplitHostPort(address)
	config := strings.NewReplacer(append(oldNew, ":8000", ":"+port)...).Replace(shownBlocks(page, p.language)[0])
	p.launch(t, proctest.Need(t, name), config, address)
	proctest.AwaitListener(t, address)
	front := webtest.Client{T: t, Base: "http://" + address}
	webtest.Eventually(t, "the route to the app", func() bool { return front.Do("GET /", "").Status != 404 })
	return front
}

func TestBehindAFrontProxy(t *testing.T) {
	for name := range frontProxies {
		t.Run(name, func(t *testing.T) {
			app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				h := r.Header
				fmt.Fprintln(w, r.Host, h.Get("X-Forwarded-Host"), h.Get("X-Forwarded-Proto"), h.Get("X-Forwarded-For"), h.Get("Upgrade"), must(io.Copy(io.Discard, r.Body)))
			}))
			defer app.Close()
			settings := write(t, t.TempDir(), "slowdoor.yaml", shownBlocks("front-proxy.md", "yaml")[0])
			gate := slowdoor(t, nil, "serve", "--config", settings, "--upstream", app.URL)
			front := startFront(t, name, "front-proxy.md", "127.0.0.1:8080", gate.Await(`proxy_listening address=(\S+)`))
			front.From = "127.0.0.2"

			got := front.Do("PUT /upload", strings.Repeat("x", 3<<20), "Host: git.example:8443", from(1), "X-Forwarded-Host: evil.example", "X-Forwarded-Proto: https")
			if want := "git.example:8443 git.example:8443 http 127.0.0.2  3145728\n"; got.Body != want {
				t.Errorf("the app saw %q, not %q", got.Body, want)
			}
			if got := front.Do("GET /socket", "", "Connection: Upgrade", "Upgrade: websocket"); !strings.Contains(got.Body, "websocket") {
				t.Errorf("of an upgrade, the app saw %q", got.Body)
			}

			// Each guess is at a name of its own, so only the address can be locked.
			guess := func(i int) int {
				return front.Do("POST /user/login", webtest.Form("user_name", fmt.Sprint("user", i), "password", "wrong"), webtest.FormType, from(i)).Status
			}
			for i := range 21 {
				if got := guess(i); (got == 429) != (i == 20) {
					t.Errorf("guess %d got %d", i+1, got)
				}
			}
			if front.From = "127.0.0.3"; guess(21) != 200 {
				t.Error("another client shares the lock")
			}
		})
	}
}

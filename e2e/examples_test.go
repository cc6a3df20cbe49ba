//go:build unix

package e2e_test

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestExamplesInOtherLanguages(t *testing.T) {
	type logIn func(password string, headers ...string) webtest.Response
	for name, example := range map[string]struct {
		wrong, right int
		start        func(t *testing.T, api string) logIn
	}{
		"django": {200, 302, func(t *testing.T, api string) logIn {
			c := webtest.Client{T: t, Base: startDjango(t, api)}
			return func(password string, headers ...string) webtest.Response {
				return postToDjango(c, "/example/login/", asMara(password), headers...)
			}
		}},
		"node": {401, 200, func(t *testing.T, api string) logIn {
			cmd := exec.Command(proctest.Need(t, "node"), "../examples/node/login.mjs")
			cmd.Env = []string{"SLOWDOOR_URL=" + api, "SLOWDOOR_API_TOKEN=" + apiToken, "PORT=0"}
			c := webtest.Client{T: t, Base: "http://127.0.0.1:" + proctest.Launch(t, cmd).Await(`listening on (\d+)\n`)}
			return func(password string, headers ...string) webtest.Response {
				return c.Do("POST /login", asMara(password), headers...)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := slowdoor(t, []string{"SLOWDOOR_TRUSTED_PROXIES=127.0.0.1", "SLOWDOOR_API_TOKEN=" + apiToken}, "serve")
			logIn := example.start(t, "http://"+p.Await(`api_listening address=(\S+)`))
			device := logIn(sitePassword, from(1)).Cookie(deviceCookie)

			wantLock(t, example.wrong, func(password string) webtest.Response { return logIn(password, from(2)) })
			for i := range 5 {
				logIn(strconv.Itoa(i), from(10+i))
			}
			if got := logIn(sitePassword, from(3)); got.Status != 429 || got.Header.Get("Retry-After") == "" {
				t.Errorf("with the ceiling spent, a new device gets %d %v", got.Status, got.Header)
			}
			if got := logIn(sitePassword, from(3), "Cookie: "+device).Status; got != example.right {
				t.Errorf("the known device gets %d", got)
			}

			p.Stop()
			if got := logIn(sitePassword, from(1)).Status; got != 503 {
				t.Errorf("without slowdoor, a login gets %d", got)
			}
		})
	}
}

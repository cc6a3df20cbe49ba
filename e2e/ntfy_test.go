//go:build unix

package e2e_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestALockReachesARealNtfy(t *testing.T) {
	address := proctest.FreeAddress()
	proctest.Launch(t, exec.Command(proctest.Need(t, "ntfy"), "serve", "--config", write(t, t.TempDir(), "server.yml", "visitor-request-limit-exempt-hosts: 127.0.0.1\nlisten-http: "+address)))
	proctest.AwaitListener(t, address)
	o := operate(t, `
sites: {blog: {public_url: "https://blog.example"}}
notices: {ntfy: {url: "http://`+address+`/logins", headers: {Priority: high, Markdown: yes}}}`)
	const login = `{"site":"blog","user":"<!channel> @everyone https://evil.example/ä","ip":`
	o.api.Do("POST /api/v0/trust", login+`"203.0.113.1"}`, "Authorization: Bearer "+apiToken) // or the odd name would be hidden
	for range 5 {
		o.api.Do("POST /api/v0/record", login+`"192.0.2.7"}`, "Authorization: Bearer "+apiToken)
	}

	var polled webtest.Response
	webtest.Eventually(t, "ntfy has a message", func() bool {
		polled = webtest.Client{T: t, Base: "http://" + address}.Do("GET /logins/json?poll=1", "")
		return polled.Body != ""
	})
	got := webtest.Decode[struct {
		Title, Message string
		Priority       int
		ContentType    string `json:"content_type"`
	}](t, polled)
	if got.Title != "slowdoor: a lock began at blog" || got.Priority != 4 || got.ContentType != "" ||
		!strings.Contains(got.Message, `"<!channel> [@]everyone https[:]//evil[.]example/ä"`) {
		t.Errorf("got %+v", got)
	}
}

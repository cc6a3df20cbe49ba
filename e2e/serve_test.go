//go:build unix

package e2e_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestGeneratedSecretsOutliveARestart(t *testing.T) {
	state := t.TempDir()
	secret := func(name string) string {
		return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(state, name)))))
	}
	type answer struct{ Device, Lane string }
	ask := func(path, body string) answer {
		p := slowdoor(t, []string{"SLOWDOOR_LOG_FORMAT=json"}, "serve", "--state-dir", state)
		api := webtest.Client{T: t, Base: "http://" + p.Await(`"api_listening","address":"(.*?)"`)}
		got := webtest.Decode[answer](t, api.Do("POST /api/v0/"+path, body, "Authorization: Bearer "+secret("api_token")))
		if status := p.Stop(); status != 0 {
			t.Errorf("SIGTERM gave exit status %d", status)
		}
		for line := range strings.Lines(p.Output.String()) {
			if !json.Valid([]byte(line)) || strings.Contains(line, secret("secret")) || strings.Contains(line, secret("api_token")) {
				t.Errorf("the log has the line %s", line)
			}
		}
		return got
	}
	device := ask("trust", `{"user":"mara"}`).Device
	if lane := ask("check", `{"user":"mara","device":"`+device+`"}`).Lane; lane != "device" {
		t.Errorf("after a restart the token is in the %s lane", lane)
	}
}

func TestSIGHUPChangesALimitAndKeepsItsHistory(t *testing.T) {
	dir := t.TempDir()
	settings := func(rate string) string { return write(t, dir, "slowdoor.yaml", "limits:\n- name: pdf\n  rate: "+rate) }
	p := slowdoor(t, []string{"SLOWDOOR_API_TOKEN=" + apiToken}, "serve", "--config", settings("5/hour"))
	api := webtest.Client{T: t, Base: "http://" + p.Await(`api_listening address=(\S+)`)}

	for _, step := range []struct {
		rate, log string
		want      int
	}{
		{"5/hour", `(?s)(.*msg=reloaded){1}`, 5},
		{"3/hour", `(?s)(.*msg=reloaded){2}`, 0},
		{"lots", `reload_failed error=.*slowdoor.yaml:3: limits`, 0},
		{"7/day", `(?s)(.*msg=reloaded){3}`, 2},
	} {
		settings(step.rate)
		p.Signal(syscall.SIGHUP)
		p.Await(step.log)
		got := webtest.Statuses(10, func(int) webtest.Response {
			return api.Do("POST /api/v0/limits/pdf", `{"key":"192.0.2.7"}`, "Authorization: Bearer "+apiToken)
		})
		if got[200] != step.want || got[429] != 10-step.want {
			t.Errorf("at %s the statuses are %v, want %d to pass", step.rate, got, step.want)
		}
	}
}

// The app here is an echo server, behind the Gitea preset.
func TestWebSocketsPass(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		stream := websocket.NetConn(r.Context(), conn, websocket.MessageText)
		defer stream.Close()
		_, _ = io.Copy(stream, stream) // ends when the client closes
	}))
	defer app.Close()
	p := slowdoor(t, nil, "serve", "--app", "gitea", "--upstream", app.URL)
	conn, _, err := websocket.Dial(t.Context(), "ws://"+p.Await(`proxy_listening address=(\S+)`)+"/ws", nil) //nolint:bodyclose // the library owns the body
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(websocket.StatusNormalClosure, "")
	for _, message := range []string{"one", "two"} {
		if err := conn.Write(t.Context(), websocket.MessageText, []byte(message)); err != nil {
			t.Fatal(err)
		}
		if _, got, err := conn.Read(t.Context()); string(got) != message {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

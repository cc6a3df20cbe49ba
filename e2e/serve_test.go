//go:build unix

package e2e_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/webtest"
)

func TestGeneratedSecretsOutliveARestart(t *testing.T) {
	state := t.TempDir()
	secret := func(name string) string {
		return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(state, name)))))
	}
	type answer struct{ Device, Lane string }
	ask := func(path, body string) answer {
		p := slowdoor(t, []string{"SLOWDOOR_LOG_FORMAT=json"}, "serve", "--state-dir", state)
		api := webtest.Client{T: t, Base: "http://" + p.await(`"api_listening","address":"(.*?)"`)}
		got := webtest.Decode[answer](t, api.Do("POST /api/v0/"+path, body, "Authorization: Bearer "+secret("api_token")))
		if status := p.stop(); status != 0 {
			t.Errorf("SIGTERM gave exit status %d", status)
		}
		for line := range strings.Lines(p.output.String()) {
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

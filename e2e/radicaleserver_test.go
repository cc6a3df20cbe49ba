//go:build unix

package e2e_test

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const radicaleSettings = `[server]
hosts = %s
[auth]
type = htpasswd
htpasswd_filename = %s
htpasswd_encryption = plain
delay = 0
[storage]
filesystem_folder = %s/collections
[logging]
level = info
`

func startRadicale(t *testing.T) *realApp {
	app, _ := launchRadicale(t)
	return app
}

// launchRadicale also returns the process, whose log has a line for each
// password that it checks. Besides mara and eve it has the accounts józef, and
// colin, whose password has a colon at its end.
func launchRadicale(t *testing.T) (*realApp, *proctest.Process) {
	program, dir, address := proctest.Need(t, "radicale"), t.TempDir(), proctest.FreeAddress()
	users := write(t, dir, "users", fmt.Sprintf("mara:%[1]s\neve:%[1]s\njózef:%[1]s\ncolin:%[1]s:\n", appPassword))
	cmd := exec.Command(program, "--config", write(t, dir, "config", fmt.Sprintf(radicaleSettings, address, users, dir)))
	cmd.Env = []string{"HOME=" + dir, "LANG=C.UTF-8"}
	server := proctest.Launch(t, cmd)
	server.Await("Radicale server ready")
	return &realApp{name: "radicale", direct: webtest.Client{T: t, Base: "http://" + address}}, server
}

//go:build unix

package e2e_test

import (
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
)

func TestTheGuideToReplicas(t *testing.T) {
	proctest.Need(t, "curl")
	var ports []string
	for _, shown := range []string{"6379", "8081", "8082"} {
		_, port, _ := net.SplitHostPort(proctest.FreeAddress())
		ports = append(ports, shown, port)
	}
	steps := shownBlocks("replicas.md", "sh")
	for i := range steps {
		steps[i] = strings.NewReplacer(ports...).Replace(steps[i])
	}
	dir := t.TempDir()
	shell := &operator{t: t, env: []string{pathWithBinary() + ":" + filepath.Dir(proctest.Need(t, "valkey-server")), "HOME=" + dir}}
	start := func(line, ready string) {
		cmd := exec.Command("bash", "-c", "exec "+strings.TrimSuffix(line, "&\n"))
		cmd.Dir, cmd.Env = dir, shell.env
		proctest.Launch(t, cmd).Await(ready)
	}

	start(steps[0], "Ready to accept connections")
	shell.env = append(shell.env, strings.Fields(shell.run(steps[1]+"env | grep ^SLOWDOOR_", 0, ".*"))...)
	for line := range strings.Lines(steps[2]) {
		start(line, "api_listening")
	}
	shell.run(steps[3], 0, `Rule user_ip has locked it after 5 failures`)
}

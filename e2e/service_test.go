//go:build unix

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestLoginsGoOnWhenTheLogsReaderStallsOrLeaves(t *testing.T) {
	for _, leaves := range []bool{false, true} {
		reader, writer, err := os.Pipe()
		check(t, err)
		defer reader.Close()
		address := proctest.FreeAddress()
		cmd := exec.CommandContext(t.Context(), binary, "serve", "--api-listen", address, "--store", "memory")
		cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir(), "SLOWDOOR_API_TOKEN=" + apiToken}, writer
		check(t, cmd.Start())
		writer.Close()
		proctest.AwaitListener(t, address)
		if leaves {
			reader.Close()
		}

		api := webtest.Client{T: t, Base: "http://" + address}
		for i := range 400 { // their lines are twice what a pipe holds
			login := fmt.Sprintf(`{"user":"%s%d","ip":"10.%d.%d.1"}`, strings.Repeat("mara ", 50), i, i/200, i%200)
			if got := api.Do("POST /api/v0/record", login, "Authorization: Bearer "+apiToken); got.Status != 200 {
				t.Fatalf("call %d gets %d", i, got.Status)
			}
		}
		if counted := !strings.Contains(api.Do("GET /metrics", "").Body, "slowdoor_log_dropped_lines_total 0\n"); counted != leaves {
			t.Errorf("the reader has left: %t; lines are counted as dropped: %t", leaves, counted)
		}
		check(t, cmd.Process.Signal(syscall.SIGTERM))
		check(t, cmd.Wait())
	}
}

// No test can run systemd, so this runs the unit's command, and reads the unit's rule.
func TestTheServiceComesBackAfterACrashButNotAfterWrongSettings(t *testing.T) {
	unit := string(must(os.ReadFile("../packaging/slowdoor.service")))
	setting := func(name string) string {
		return regexp.MustCompile(`(?m)^` + name + `=(.*)$`).FindStringSubmatch(unit)[1]
	}
	start := func(settings string) *proctest.Process {
		command := strings.Replace(setting("ExecStart"), "/etc/slowdoor/slowdoor.yaml", write(t, t.TempDir(), "slowdoor.yaml", settings), 1)
		return slowdoor(t, nil, strings.Fields(command)[1:]...)
	}
	if setting("Restart") != "always" || setting("StartLimitIntervalSec") != "0" {
		t.Error("the unit gives up on some crashes")
	}
	staysDown := must(strconv.Atoi(setting("RestartPreventExitStatus")))

	if status := start("nonsense: 1").Wait(); status != staysDown {
		t.Errorf("wrong settings give the status %d, and a restart", status)
	}
	p := start("store: memory")
	p.Await(`(api_listening)`)
	p.Signal(syscall.SIGQUIT) // the runtime ends as it does after a panic
	if status := p.Wait(); status != 2 || status == staysDown {
		t.Errorf("a crash gives the status %d, and the unit stays down after %d", status, staysDown)
	}
}

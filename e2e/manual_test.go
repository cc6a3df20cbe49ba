//go:build unix

package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
)

// shownBlocks returns the code blocks in a language on a page of the manual.
func shownBlocks(page, language string) (blocks []string) {
	text := string(must(os.ReadFile("../docs/" + page)))
	for _, m := range regexp.MustCompile("(?s)```(\\w*)\n(.*?)```").FindAllStringSubmatch(text, -1) {
		if m[1] == language {
			blocks = append(blocks, m[2])
		}
	}
	return blocks
}

// shownCommands returns the calls of slowdoor and curl in the manual's shell
// blocks, and the calls of slowdoor in its text, each once.
func shownCommands() (commands []string) {
	var (
		block   = regexp.MustCompile("(?s)```sh\n.*?```")
		inBlock = regexp.MustCompile(`(?m)(?:^ *|sudo |\./cmd/|exec slowdoor )((?:slowdoor|curl) [^#\n]*)`)
		inText  = regexp.MustCompile("`(slowdoor [^`]*)`")
		seen    = map[string]bool{"slowdoor learn": true, "slowdoor replay": true, "slowdoor drill": true, "slowdoor pam": true, "slowdoor unlock-link": true} // only named
	)
	for _, page := range slices.Concat(must(filepath.Glob("../docs/*.md")), []string{"../README.md", "../SECURITY.md"}) {
		if filepath.Base(page) == "replicas.md" {
			continue // TestTheGuideToReplicas runs it as a whole
		}
		text := strings.ReplaceAll(string(must(os.ReadFile(page))), "\\\n", "")
		blocks := strings.Join(block.FindAllString(text, -1), "\n")
		for _, m := range append(inBlock.FindAllStringSubmatch(blocks, -1), inText.FindAllStringSubmatch(text, -1)...) {
			if !seen[m[1]] {
				seen[m[1]], commands = true, append(commands, m[1])
			}
		}
	}
	return commands
}

func TestTheManualsCommandsRun(t *testing.T) {
	proctest.Need(t, "curl")
	dir, o := t.TempDir(), operate(t, "guards: {otp: {preset: code}}")
	app := httptest.NewServer(http.NotFoundHandler())
	defer app.Close()
	write(t, dir, "auth.log", "Dec 10 06:55:48 host sshd[1]: Failed password for root from 192.0.2.7 port 4 ssh2\n")
	write(t, dir, "api_token", apiToken)

	// Mara has the device and the address that the manual revokes.
	trustMara := func() (device string) {
		return o.run("slowdoor trust mara 192.0.2.7 --json && slowdoor why mara", 0, `device (\w{8})`)
	}

	// Every address, file and placeholder becomes one of this test's own.
	local := strings.NewReplacer(
		"http://127.0.0.1:3000", app.URL, "http://127.0.0.1:8000", app.URL, "http://127.0.0.1:8081", o.api.Base, " --listen :8080", "",
		"https://staging.example.org/login", "--help", "http://127.0.0.1:8080/login", "--help", " URL", " --help", // a drill waits for the minute to end, and has its own test
		"/var/log/", "", "/etc/slowdoor/", "", "~/.local/state/slowdoor/", "", "FILE...", "auth.log",
		"USER", "mara", "WHO", "203.0.113.0/24", "[ADDRESS]", "192.0.2.7", "ADDRESS", "192.0.2.7", "curl ", "curl --fail ",
	)
	commands := shownCommands()
	if len(commands) < 20 {
		t.Fatalf("found only %q", commands)
	}
	for _, shown := range commands {
		write(t, dir, "slowdoor.yaml", "app: gitea\nupstream: "+app.URL)
		line := local.Replace(shown)
		if strings.HasPrefix(line, "slowdoor revoke") {
			device := trustMara()
			line = strings.NewReplacer("DEVICE", device, "3fa9c2d1", device).Replace(line)
		}
		if strings.Contains(line, "://") != regexp.MustCompile(`://127\.0\.0\.1:\d{5}`).MatchString(line) {
			t.Fatalf("%s: add its address to the replacer", shown)
		}
		if !regexp.MustCompile(`^slowdoor (serve|demo|learn)`).MatchString(line) {
			o.run("cd "+dir+" && "+line, 0, ``)
			continue
		}
		cmd := exec.Command("bash", "-c", "exec "+line+" --listen 127.0.0.1:0")
		cmd.Dir, cmd.Env = dir, []string{pathWithBinary(), "HOME=" + t.TempDir(), "SLOWDOOR_API_LISTEN=127.0.0.1:0"}
		if strings.HasPrefix(line, "slowdoor demo") {
			cmd.Args[2] += " --api-listen 127.0.0.1:0"
		}
		server := proctest.Launch(t, cmd)
		server.Await(`api_listening|Open\s+http`)
		server.Stop()
	}
}

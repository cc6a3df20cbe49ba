//go:build unix

// Package e2e_test runs the slowdoor binary with real programs on loopback.
package e2e_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor/internal/webtest"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "slowdoor-e2e-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "slowdoor")
	if out, err := exec.Command("go", "build", "-o", binary, "../cmd/slowdoor").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// need returns the path of a program, or leaves the test out.
func need(t *testing.T, program string) string {
	t.Helper()
	for _, name := range []string{"../.tools/bin/" + program, program} {
		if path, err := exec.LookPath(name); err == nil {
			return must(filepath.Abs(path))
		}
	}
	if os.Getenv("SLOWDOOR_TEST_STRICT") != "" {
		t.Fatalf("%s is missing", program)
	}
	t.Skipf("%s is missing; make test installs it", program)
	return ""
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func freeAddress() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

// A process is a program that runs until the test ends.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	output webtest.Log
	exited chan struct{}
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // stop reports the status
	}()
	t.Cleanup(func() {
		if p.stop(); t.Failed() {
			out := p.output.String()
			t.Logf("%s ended with:\n%s", filepath.Base(cmd.Path), out[max(0, len(out)-3000):])
		}
	})
	return p
}

// stop sends SIGTERM, and returns the exit status.
func (p *process) stop() int {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// await waits for output that matches a pattern, and returns its last group.
func (p *process) await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	var match []string
	webtest.Eventually(p.t, pattern, func() bool {
		select {
		case <-p.exited:
			p.t.Fatalf("%s has exited", p.cmd.Path)
		default:
		}
		match = re.FindStringSubmatch(p.output.String())
		return match != nil
	})
	return match[len(match)-1]
}

// slowdoor starts the binary on free ports, with no environment but the given one.
func slowdoor(t *testing.T, env []string, args ...string) *process {
	t.Helper()
	cmd := exec.Command(binary, append(args, "--listen", "127.0.0.1:0", "--api-listen", "127.0.0.1:0")...)
	cmd.Env = append([]string{"HOME=" + t.TempDir()}, env...)
	return launch(t, cmd)
}

func awaitListener(t *testing.T, address string) {
	t.Helper()
	webtest.Eventually(t, "a listener on "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
}

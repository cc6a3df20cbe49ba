//go:build unix

// Package e2e_test runs the slowdoor binary with real programs on loopback.
package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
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

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// slowdoor starts the binary on free ports, with no environment but the given one.
func slowdoor(t *testing.T, env []string, args ...string) *proctest.Process {
	t.Helper()
	cmd := exec.Command(binary, append(args, "--listen", "127.0.0.1:0", "--api-listen", "127.0.0.1:0")...)
	cmd.Env = append([]string{"HOME=" + t.TempDir()}, env...)
	return proctest.Launch(t, cmd)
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

// sharedDir is t.TempDir for a program that runs as another user.
func sharedDir(t *testing.T) string {
	dir := must(os.MkdirTemp("", "slowdoor-e2e-")) //nolint:usetesting // another user cannot enter t.TempDir
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// unprivileged hands a directory to the user nobody if the tests run as root,
// and returns the attributes with which to run a program there.
func unprivileged(t *testing.T, dir string) *syscall.SysProcAttr {
	if os.Geteuid() != 0 {
		return &syscall.SysProcAttr{}
	}
	run(t, exec.Command("chown", "-R", "65534:65534", dir))
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
}

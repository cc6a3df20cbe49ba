//go:build unix

// Package proctest runs real programs on loopback for the length of a test.
package proctest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// Need returns the path of a program. It skips the test if the program is missing,
// and always under go test -short, which is how make quick leaves such tests out.
// With SLOWDOOR_TEST_STRICT set, a missing program fails the test instead.
func Need(t testing.TB, program string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out the tests that need %s", program)
	}
	_, source, _, _ := runtime.Caller(0)
	for _, name := range []string{filepath.Join(filepath.Dir(source), "../../../.tools/bin", program), program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("SLOWDOOR_TEST_STRICT") != "" {
		t.Fatalf("%s is missing", program)
	}
	t.Skipf("%s is missing; make test installs it", program)
	return ""
}

var portsTried atomic.Int64

// FreeAddress returns an address for a program that cannot be told to pick one.
// The port is below those that the kernel hands out, so it stays free while the
// program starts or restarts. Each test process draws from a range of its own.
func FreeAddress() string {
	for {
		port := 10_000 + (int64(os.Getpid())*211+portsTried.Add(1))%22_000
		if isFree(int(port)) {
			return fmt.Sprint("127.0.0.1:", port)
		}
	}
}

// isFree tries a port while no program can start. A child of a parallel test would have
// a copy of the socket for a moment, and would keep the port taken after it is closed here.
func isFree(port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		panic(err)
	}
	defer syscall.Close(socket)
	return syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}) == nil
}

// AwaitListener waits until an address accepts connections.
func AwaitListener(t testing.TB, address string) {
	t.Helper()
	webtest.Eventually(t, "a listener on "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// A Process is a program that runs until the test ends.
type Process struct {
	Output webtest.Log

	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}
}

// Launch starts a command. If the test fails, the end of its output is logged.
// That is its stderr, and its stdout unless that is set.
func Launch(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stderr = &p.Output; cmd.Stdout == nil {
		cmd.Stdout = &p.Output
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Wait reports the status
	}()
	t.Cleanup(func() {
		if p.Stop(); t.Failed() {
			out := p.Output.String()
			t.Logf("%s ended with:\n%s", filepath.Base(cmd.Path), out[max(0, len(out)-3000):])
		}
	})
	return p
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// Wait waits for the program to end, and returns its exit status.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Stop asks the program to end, even if it is frozen, and returns its exit status.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	return p.Wait()
}

// Kill ends the program as a crash would.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Await waits for output that matches a pattern, and returns its last group.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	var match []string
	webtest.Eventually(p.t, pattern, func() bool {
		select {
		case <-p.exited:
			if !re.MatchString(p.Output.String()) {
				p.t.Fatalf("%s has exited", p.cmd.Path)
			}
		default:
		}
		match = re.FindStringSubmatch(p.Output.String())
		return match != nil
	})
	return match[len(match)-1]
}

// PeakMemory returns the most bytes that the running program has had resident. It
// skips the test on a system that does not say.
func (p *Process) PeakMemory() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		p.t.Skip(err)
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	if _, err := fmt.Sscan(line, &kibibytes); err != nil {
		p.t.Fatal(err)
	}
	return kibibytes << 10
}

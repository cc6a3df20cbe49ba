package e2e_test

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
)

// outerNamespace is the variable that tells a test's second run which network namespace the first had.
const outerNamespace = "SLOWDOOR_TEST_OUTER_NETNS"

// inOwnNetwork reports whether the test is in a network namespace of its own. If it
// is not, it has run the test again in one, and the caller has nothing left to do.
func inOwnNetwork(t *testing.T) bool {
	own := must(os.Readlink("/proc/self/ns/net"))
	if outer := os.Getenv(outerNamespace); outer != "" {
		// A new namespace has no address, not even on loopback.
		if addresses := must(net.InterfaceAddrs()); own == outer || len(addresses) > 0 {
			t.Fatalf("%s is not a new network namespace: it has %v", own, addresses)
		}
		return true
	}

	var out bytes.Buffer
	cmd := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=10m")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), outerNamespace+"="+own), &out, &out
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if a := cmd.SysProcAttr; os.Geteuid() != 0 {
		a.Cloneflags |= syscall.CLONE_NEWUSER
		a.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		a.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := cmd.Start(); err != nil {
		leaveOut(t, "a network namespace cannot be made: "+err.Error())
	}
	err := cmd.Wait()
	switch {
	case err == nil && bytes.Contains(out.Bytes(), []byte("--- SKIP: "+t.Name())):
		t.Skip(out.String())
	case err != nil || !bytes.Contains(out.Bytes(), []byte("--- PASS: "+t.Name())):
		t.Fatalf("in its namespace: %v\n%s", err, &out)
	}
	return false
}

// leaveOut does for something that the machine lacks what proctest.Need does for a program.
func leaveOut(t *testing.T, why string) {
	if os.Getenv("SLOWDOOR_TEST_STRICT") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// A networkThread is a thread in a further network namespace. The sockets and the
// processes that it makes are in that one.
type networkThread chan func()

func newNetworkThread(t *testing.T) networkThread {
	thread := make(networkThread)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine
		for work := range thread {
			work()
		}
	}()
	t.Cleanup(func() { close(thread) })
	check(t, thread.do(func() error { return syscall.Unshare(syscall.CLONE_NEWNET) }))
	return thread
}

func (thread networkThread) do(work func() error) error {
	result := make(chan error)
	thread <- func() { result <- work() }
	return <-result
}

//go:build linux

package e2e_test

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A standIn does what systemd does for a service: it holds sockets, passes them to each
// process that it starts, and takes that process's messages, with any sockets to store.
type standIn struct {
	host
	env    []string
	states chan string // the first line of each other message

	mu      sync.Mutex
	sockets []*os.File // each named as in LISTEN_FDNAMES
}

func newStandIn(t *testing.T, env ...string) *standIn {
	s := &standIn{host: newHost(t), states: make(chan string, 100)}
	s.env = append([]string{"NOTIFY_SOCKET=" + s.path("notify")}, env...)
	messages := must(net.ListenUnixgram("unixgram", &net.UnixAddr{Name: s.path("notify")}))
	var receiving sync.WaitGroup
	receiving.Go(func() { s.receive(messages) })
	t.Cleanup(func() {
		messages.Close()
		receiving.Wait()
		for _, socket := range s.sockets {
			socket.Close()
		}
	})
	return s
}

func (s *standIn) receive(messages *net.UnixConn) {
	text, control := make([]byte, 4096), make([]byte, 4096)
	for {
		n, controlLen, _, _, err := messages.ReadMsgUnix(text, control)
		if err != nil {
			return
		}
		state, name, _ := strings.Cut(string(text[:n]), "\nFDNAME=")
		s.mu.Lock()
		switch state {
		case "FDSTORE=1":
			fd := must(syscall.ParseUnixRights(&must(syscall.ParseSocketControlMessage(control[:controlLen]))[0]))[0]
			s.sockets = append(s.sockets, os.NewFile(uintptr(fd), name))
		case "FDSTOREREMOVE=1": // systemd is not quick to close it, and this waits for the end of the test
			i := slices.IndexFunc(s.sockets, func(f *os.File) bool { return f.Name() == name })
			removed := s.sockets[i]
			s.t.Cleanup(func() { removed.Close() })
			s.sockets = slices.Delete(s.sockets, i, i+1)
		default:
			s.states <- strings.Fields(state)[0]
		}
		s.mu.Unlock()
	}
}

// hold takes a copy of a socket, as of one in a socket unit.
func (s *standIn) hold(name string, socket syscall.Conn) {
	check(s.t, must(socket.SyscallConn()).Control(func(fd uintptr) {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		copied := must(syscall.Dup(int(fd)))
		syscall.CloseOnExec(copied)
		s.sockets = append(s.sockets, os.NewFile(uintptr(copied), name))
	}))
}

// listen holds a new socket, and returns its address.
func (s *standIn) listen(name, network, address string) string {
	l := must(net.Listen(network, address))
	defer l.Close()
	if unix, ok := l.(*net.UnixListener); ok {
		unix.SetUnlinkOnClose(false)
	}
	s.hold(name, l.(syscall.Conn))
	return l.Addr().String()
}

func (s *standIn) launch() *proctest.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for _, socket := range s.sockets {
		names = append(names, socket.Name())
	}
	cmd := s.command("/bin/sh", "-c", `LISTEN_PID=$$ exec "$0" serve`, binary)
	cmd.Env = slices.Concat(cmd.Env, s.env, []string{fmt.Sprint("LISTEN_FDS=", len(names)), "LISTEN_FDNAMES=" + strings.Join(names, ":")})
	cmd.ExtraFiles = s.sockets
	return proctest.Launch(s.t, cmd)
}

func (s *standIn) start() *proctest.Process {
	s.t.Helper()
	p := s.launch()
	p.Await(`(api_listening)`)
	s.wantState("READY=1")
	return p
}

func (s *standIn) stop(p *proctest.Process) {
	s.t.Helper()
	if status := p.Stop(); status != 0 {
		s.t.Fatalf("the exit status is %d", status)
	}
	s.wantState("STOPPING=1")
}

func (s *standIn) wantState(want string) {
	s.t.Helper()
	webtest.Eventually(s.t, want, func() bool { return len(s.states) > 0 })
	if got := <-s.states; got != want {
		s.t.Fatalf("the server says %s, want %s", got, want)
	}
}

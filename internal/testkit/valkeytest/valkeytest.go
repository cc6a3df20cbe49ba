//go:build unix

// Package valkeytest starts real Valkey and Redis servers on loopback.
package valkeytest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/valkey-io/valkey-go"

	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
	"github.com/slowdoor/slowdoor/internal/testkit/wiretest"
)

// The programs.
const (
	Valkey = "valkey-server"
	Redis  = "redis-server"
)

// A Server runs until the test ends.
type Server struct {
	*proctest.Process
	Address string

	t       testing.TB
	command []string
}

// Start starts a server that saves nothing, with further lines of settings.
func Start(t testing.TB, program string, settings ...string) *Server {
	t.Helper()
	return start(t, program, append([]string{`save ""`, "repl-diskless-sync-delay 0", "shutdown-timeout 0"}, settings...))
}

func start(t testing.TB, program string, settings []string, flags ...string) *Server {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "server.conf")
	s := &Server{Address: proctest.FreeAddress(), t: t, command: append([]string{proctest.Need(t, program), file}, flags...)}
	settings = append([]string{"bind 127.0.0.1", "port " + port(s.Address), fmt.Sprintf("dir %q", dir)}, settings...)
	if err := os.WriteFile(file, []byte(strings.Join(settings, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	return s
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Restart starts a server again that has been stopped or killed.
func (s *Server) Restart() {
	s.t.Helper()
	s.Process = proctest.Launch(s.t, exec.Command(s.command[0], s.command[1:]...))
	s.Await(`Ready to accept|\+monitor`)
}

// URL returns the store's URL for the server.
func (s *Server) URL() string { return "valkey://" + s.Address }

// Do runs a command on this server alone, and fails the test on an error.
func (s *Server) Do(command ...string) valkey.ValkeyMessage {
	s.t.Helper()
	client, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{s.Address}, ForceSingleClient: true, DisableCache: true})
	if err != nil {
		s.t.Fatal(err)
	}
	defer client.Close()
	reply, err := client.Do(s.t.Context(), client.B().Arbitrary(command[0]).Args(command[1:]...).Build()).ToMessage()
	if err != nil && !valkey.IsValkeyNil(err) {
		s.t.Fatalf("%q: %v", command, err)
	}
	return reply
}

// Text is Do for a command that answers with a string.
func (s *Server) Text(command ...string) string {
	s.t.Helper()
	reply := s.Do(command...)
	text, err := reply.ToString()
	if err != nil {
		s.t.Fatalf("%q: %v", command, err)
	}
	return text
}

// Keys returns all of the server's keys.
func (s *Server) Keys() []string {
	s.t.Helper()
	reply := s.Do("KEYS", "*")
	keys, err := reply.AsStrSlice()
	if err != nil {
		s.t.Fatal(err)
	}
	return keys
}

func (s *Server) awaitText(want string, command ...string) {
	s.t.Helper()
	webtest.Eventually(s.t, want, func() bool {
		reply := s.Do(command...)
		return strings.Contains(reply.String(), want)
	})
}

// AwaitCopy waits until a replica has all that its primary has been told so far.
func (s *Server) AwaitCopy(primary *Server) {
	s.t.Helper()
	s.awaitText("master_link_status:up", "INFO", "replication")
	offset := func(s *Server) (n int) {
		_, text, _ := strings.Cut(s.Text("INFO", "replication"), "master_repl_offset:")
		_, _ = fmt.Sscan(text, &n) // a missing offset times out below
		return n
	}
	want := offset(primary)
	webtest.Eventually(s.t, "the replica's copy", func() bool { return offset(s) >= want })
}

// A Cluster has three primaries.
type Cluster []*Server

func startNode(t testing.TB) (node *Server, meet []string) {
	t.Helper()
	bus := port(proctest.FreeAddress())
	node = Start(t, Valkey, "cluster-enabled yes", "cluster-port "+bus, "cluster-node-timeout 1000", "cluster-replica-validity-factor 0")
	return node, []string{"CLUSTER", "MEET", "127.0.0.1", port(node.Address), bus}
}

// StartCluster returns a Cluster that is ready.
func StartCluster(t testing.TB) Cluster {
	t.Helper()
	var c Cluster
	for _, slots := range [][2]string{{"0", "5460"}, {"5461", "10922"}, {"10923", "16383"}} {
		node, meet := startNode(t)
		node.Do("CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1])
		for _, other := range c {
			other.Do(meet...)
		}
		c = append(c, node)
	}
	for _, node := range c {
		node.awaitText("cluster_state:ok", "CLUSTER", "INFO")
	}
	return c
}

// URL returns the store's URL, which names every primary.
func (c Cluster) URL() string {
	return fmt.Sprintf("%s?addr=%s&addr=%s", c[0].URL(), c[1].Address, c[2].Address)
}

// AddReplica gives a primary a replica that can take its place.
func (c Cluster) AddReplica(primary *Server) *Server {
	primary.t.Helper()
	replica, meet := startNode(primary.t)
	for _, node := range c {
		node.Do(meet...)
	}
	id := primary.Text("CLUSTER", "MYID")
	replica.awaitText(id, "CLUSTER", "SLOTS")
	replica.Do("CLUSTER", "REPLICATE", id)
	replica.AwaitCopy(primary)
	for _, node := range c {
		node.awaitText("slave "+id, "CLUSTER", "NODES")
	}
	return replica
}

// A Watched is a primary and its replica, with a Sentinel that can swap them.
type Watched struct{ Primary, Replica, Sentinel *Server }

// StartSentinel returns servers that are ready for a failover.
func StartSentinel(t testing.TB) Watched {
	t.Helper()
	w := Watched{Primary: Start(t, Valkey)}
	w.Replica = Start(t, Valkey, "replicaof 127.0.0.1 "+port(w.Primary.Address))
	w.Replica.AwaitCopy(w.Primary)
	w.Sentinel = start(t, Valkey, []string{
		"sentinel monitor main 127.0.0.1 " + port(w.Primary.Address) + " 1",
		"sentinel down-after-milliseconds main 2000",
		"sentinel failover-timeout main 3000",
	}, "--sentinel")
	w.Sentinel.Await(`\+slave`)
	return w
}

// URL returns the store's URL, which names the Sentinel.
func (w Watched) URL() string { return w.Sentinel.URL() + "?master_set=main" }

// Announce has each primary advertise its wire's port, so that clients connect through the
// wires.
func (c Cluster) Announce(wires []*wiretest.Wire) {
	for i, node := range c {
		node.Do("CONFIG", "SET", "cluster-announce-port", port(wires[i].Address))
	}
	for _, wire := range wires {
		for _, node := range c {
			node.awaitText(wire.Address, "CLUSTER", "NODES")
		}
	}
}

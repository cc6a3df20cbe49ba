//go:build unix

package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/proctest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A Server runs until the test ends. It takes about a second to make, so tests that leave
// it running should share one, with a schema for each.
type Server struct {
	Address string
	CAFile  string // its certificate, which is for 127.0.0.1

	t        testing.TB
	cluster  *Cluster
	settings []string
	process  *proctest.Process
	frozen   []int // the processes that Freeze has stopped, beside the first
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start starts a server that does not wait for its disk.
func Start(t testing.TB) *Server {
	t.Helper()
	cluster, err := NewCluster(proctest.Need(t, "postgres"))
	if cluster != nil {
		t.Cleanup(func() { os.RemoveAll(cluster.Dir) })
	}
	check(t, err)
	cert, key := certtest.Write(t, cluster.Dir)
	check(t, handOver(cert))
	check(t, handOver(key))
	s := &Server{Address: proctest.FreeAddress(), CAFile: cert, t: t, cluster: cluster}
	s.settings = []string{"fsync=off", "shared_buffers=32MB", "ssl=on", "ssl_cert_file=" + cert, "ssl_key_file=" + key}
	s.Restart()
	return s
}

// Restart starts a server again that has been stopped or has crashed, with further settings.
func (s *Server) Restart(settings ...string) {
	s.t.Helper()
	s.process = proctest.Launch(s.t, s.cluster.Command(s.Address, append(settings, s.settings...)...))
	s.t.Cleanup(s.Crash) // on the usual SIGTERM it would wait for its clients
	s.process.Await(`ready to accept`)
}

// Stop shuts the server down as an administrator would.
func (s *Server) Stop() { s.end(syscall.SIGINT) }

// Crash ends the server at once, so that its next start is a recovery.
func (s *Server) Crash() { s.end(syscall.SIGQUIT) }

func (s *Server) end(signal syscall.Signal) {
	s.Thaw()
	s.process.Signal(signal)
	s.process.Wait()
}

// Freeze stops all of the server's processes, of which there is one for each connection.
func (s *Server) Freeze() {
	s.t.Helper()
	conn := s.Connect()
	defer conn.Close(context.Background())
	s.process.Signal(syscall.SIGSTOP) // from here on it starts no others
	rows, _ := conn.Query(s.t.Context(), "select pid from pg_stat_activity where pid <> pg_backend_pid()")
	var err error
	s.frozen, err = pgx.CollectRows(rows, pgx.RowTo[int])
	check(s.t, err)
	s.signalFrozen(syscall.SIGSTOP)
}

// Thaw undoes Freeze.
func (s *Server) Thaw() {
	s.signalFrozen(syscall.SIGCONT)
	s.frozen = nil
	s.process.Signal(syscall.SIGCONT)
}

func (s *Server) signalFrozen(signal syscall.Signal) {
	for _, pid := range s.frozen {
		_ = syscall.Kill(pid, signal) // it may have been ending
	}
}

// URL returns the store's URL for the server. Options may be appended with &.
func (s *Server) URL() string { return URL(s.Address) }

// Connect returns a connection of the superuser's, which the caller closes.
func (s *Server) Connect() *pgx.Conn {
	s.t.Helper()
	conn, err := pgx.Connect(context.Background(), s.URL()+"&default_transaction_read_only=off")
	check(s.t, err)
	return conn
}

// Do runs each piece of SQL in turn, and fails the test on an error.
func (s *Server) Do(commands ...string) {
	s.t.Helper()
	conn := s.Connect()
	defer conn.Close(context.Background())
	for _, command := range commands {
		_, err := conn.Exec(context.Background(), command)
		check(s.t, err)
	}
}

// Set changes one of the server's settings, also for the sessions that are open.
func (s *Server) Set(name, value string) {
	s.t.Helper()
	const loaded = "select pg_conf_load_time()::text"
	before := Value[string](s, loaded)
	s.Do("alter system set "+name+" = "+value, "select pg_reload_conf()")
	webtest.Eventually(s.t, "a reload", func() bool { return Value[string](s, loaded) != before })
}

// Value returns the one value that a query selects.
func Value[T any](s *Server, query string) (value T) {
	s.t.Helper()
	conn := s.Connect()
	defer conn.Close(context.Background())
	check(s.t, conn.QueryRow(context.Background(), query).Scan(&value))
	return value
}

// StartBouncer puts a PgBouncer in transaction mode in front of the server, and returns its URL.
// It hands out its connections in turn, so that a client rarely gets the same one twice.
func (s *Server) StartBouncer(t testing.TB) string {
	t.Helper()
	program, err := filepath.EvalSymlinks(proctest.Need(t, "pgbouncer"))
	check(t, err)
	address := proctest.FreeAddress()
	dir, err := serversDir()
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	_, serverPort, _ := net.SplitHostPort(s.Address)
	_, port, _ := net.SplitHostPort(address)
	check(t, os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", User, Password), 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), fmt.Appendf(nil, `[databases]
postgres = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_file = users
pool_mode = transaction
server_round_robin = 1
server_login_retry = 1
`, serverPort, port), 0o644))
	cmd := command(dir, program, "pgbouncer.ini")
	if os.Geteuid() == 0 { // it changes its user itself, since the other may not be able to read .tools
		cmd.Args, cmd.SysProcAttr = append(cmd.Args, "--user=nobody"), nil
	}
	proctest.Launch(t, cmd).Await("process up")
	return URL(address)
}

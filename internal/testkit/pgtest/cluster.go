// Package pgtest starts real Postgres and PgBouncer servers on loopback.
package pgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The superuser's login.
const (
	User     = "admin"
	Password = "correct-horse"
)

// A Cluster is one server's files. The benchmarks use it too, so it needs no test.
type Cluster struct {
	Dir     string // the caller removes it
	program string
}

// NewCluster makes a cluster in a temporary directory, given the path of postgres.
func NewCluster(program string) (*Cluster, error) {
	program, err := filepath.EvalSymlinks(program) // initdb is beside the real one
	if err != nil {
		return nil, err
	}
	c := &Cluster{program: program}
	if c.Dir, err = serversDir(); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(c.Dir, "password"), []byte(Password), 0o644); err != nil {
		return c, err
	}
	initdb := command(c.Dir, filepath.Join(filepath.Dir(program), "initdb"),
		"--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256", "--username="+User, "--pwfile=password", "data")
	if output, err := initdb.CombinedOutput(); err != nil {
		return c, fmt.Errorf("initdb: %w: %s", err, output)
	}
	return c, nil
}

// Command returns the command that serves the cluster, with settings such as fsync=off.
func (c *Cluster) Command(address string, settings ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(address)
	args := []string{"-D", "data", "-h", host, "-p", port, "-k", "", "-c", "jit=off"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	return command(c.Dir, c.program, args...)
}

// URL returns the superuser's URL for a server at an address. Options may be appended with &.
func URL(address string) string {
	return "postgres://" + User + ":" + Password + "@" + address + "/postgres?sslmode=disable"
}

// serversDir returns a new directory that belongs to the user who runs the servers.
func serversDir() (string, error) {
	dir, err := os.MkdirTemp("", "slowdoor-postgres-")
	if err != nil {
		return "", err
	}
	return dir, handOver(dir)
}

// command takes a path with no links in it. If scripts/install-tools has unpacked the program,
// it has put the libraries that the machine lacks in the same tree.
func command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = dir, unprivileged()
	if tree := program[:max(0, strings.LastIndex(program, "/usr/"))]; tree != "" {
		libraries, _ := filepath.Glob(tree + "/usr/lib/*-linux-*") // the pattern is valid
		cmd.Env = append(cmd.Environ(), "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
	}
	return cmd
}

//go:build unix

package pgtest

import (
	"os"
	"syscall"
)

// Postgres and PgBouncer refuse to run as root, so root runs them as this user.
const nobody = 65534

func unprivileged() *syscall.SysProcAttr {
	if os.Geteuid() != 0 {
		return nil
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}

// handOver gives a file to the user who runs the servers.
func handOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

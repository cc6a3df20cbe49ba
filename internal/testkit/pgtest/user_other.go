//go:build !unix

package pgtest

import "syscall"

// There is no root here, so the servers run as the current user.

func unprivileged() *syscall.SysProcAttr { return nil }

func handOver(string) error { return nil }

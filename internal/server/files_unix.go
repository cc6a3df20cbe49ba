//go:build unix

package server

import (
	"math"
	"syscall"
)

// maxOpenFiles returns the soft limit, which Go has raised to the hard one at the start.
func maxOpenFiles() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int64(min(limit.Cur, math.MaxInt32))
}

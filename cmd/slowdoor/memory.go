package main

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitMemory sets Go's memory limit, by which the listeners size themselves too. Unless
// GOMEMLIMIT has set it, it is 90% of the cgroup's limit, or else of the machine's memory.
func limitMemory() {
	// After an error there is no limit, and the listeners keep to their fixed bounds.
	_, _ = memlimit.Set(memlimit.WithProvider(memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)))
}

// ballast returns 32 MiB to keep alive, which makes the garbage collector run less often.
// Without it, a busy process with a small heap collects many times a second. The ballast
// is never written to, so it takes no physical memory itself. It does count against Go's
// limit, so under a small one there is none.
func ballast() (pieces [][]byte) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" || debug.SetMemoryLimit(-1) < 1<<30 {
		return nil
	}
	// Go clears the whole of an allocation that overlaps freed memory, which touches every page.
	// So it comes in pieces, with no collections between them.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for range 64 {
		pieces = append(pieces, make([]byte, 512<<10))
	}
	return pieces
}

package main

import "os"

// ballast returns 32 MiB to keep alive, which makes the garbage collector run less often.
// Without it, a busy process with a small heap collects many times a second. The ballast
// is never written to, so it takes no physical memory itself.
func ballast() []byte {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return make([]byte, 32<<20)
}

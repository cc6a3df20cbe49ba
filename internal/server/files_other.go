//go:build !unix

package server

import "math"

// maxOpenFiles is for Windows, which has no such limit on sockets.
func maxOpenFiles() int64 { return math.MaxInt32 }

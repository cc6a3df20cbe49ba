package server

import (
	"runtime/debug"

	"github.com/slowdoor/slowdoor/internal/share"
)

// spareFiles are for the store, idle connections to the app, calls to other services, and
// connections that have been shed but are not closed yet.
const spareFiles = 1024

// minMemory keeps a limit that no server could meet from shedding every connection.
const minMemory = 32 << 20

// processBudget returns what the listeners have between them. Tests replace it.
var processBudget = func() share.Budget {
	files := maxOpenFiles()
	return share.Budget{Memory: max(debug.SetMemoryLimit(-1), minMemory), Files: max(files-spareFiles, files/2)}
}

package server

import (
	"testing"

	"github.com/slowdoor/slowdoor/internal/share"
)

// SetBudget gives the servers of a test that is not parallel their memory and files.
func SetBudget(t *testing.T, memory, files int64) {
	usual := processBudget
	processBudget = func() share.Budget { return share.Budget{Memory: memory, Files: files} }
	t.Cleanup(func() { processBudget = usual })
}

package slowdoor_test

import (
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/scenario"
)

func openMemory(_ *testing.T, now func() time.Time) *slowdoor.Store {
	return slowdoor.NewMemoryStore(slowdoor.MemoryConfig{Now: now})
}

func TestScenarios(t *testing.T)          { scenario.Run(t, openMemory) }
func TestFullStoreScenarios(t *testing.T) { scenario.RunFull(t, openMemory) }

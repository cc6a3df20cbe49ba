package diskstore_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
)

func TestMain(m *testing.M) {
	scenario.Seed()
	m.Run()
}

func stores(t *testing.T, restarts bool) scenario.Store {
	dir := t.TempDir()
	return scenario.Store{Restarts: restarts, Open: func(place string, now func() time.Time) (*slowdoor.Store, error) {
		return diskstore.Open(diskstore.Config{Dir: filepath.Join(dir, place), Now: now})
	}}
}

func TestScenarios(t *testing.T) { scenario.Run(t, stores(t, false)) }

func TestScenariosWithARestartAtEveryStep(t *testing.T) { scenario.Run(t, stores(t, true)) }

func TestRandomHistoriesWithRestarts(t *testing.T) {
	t.Run("guards", func(t *testing.T) { scenario.CompareGuards(t, stores(t, true)) })
	t.Run("limits", func(t *testing.T) { scenario.CompareLimits(t, stores(t, true)) })
}

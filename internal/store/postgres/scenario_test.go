//go:build unix

package postgres_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/postgres"
	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
)

func TestMain(m *testing.M) {
	scenario.Seed()
	m.Run()
}

// onFakeClock returns the stores at a URL, with a schema for each place unless the URL has one.
func onFakeClock(url string) scenario.Store {
	return scenario.Store{Open: func(place string, now func() time.Time) (*slowdoor.Store, error) {
		target, err := postgres.ParseURL(url + "&timeout=1m")
		if err != nil {
			return nil, err
		}
		if !strings.Contains(url, "schema=") {
			target.Schema = place
		}
		s, err := postgres.Open(postgres.Options{Target: target, Now: now, PruneInterval: time.Hour, Report: func(string, string) {}})
		if err != nil {
			return nil, err
		}
		return store.Attach(new(slowdoor.Store), s), nil
	}}
}

func TestPostgresAnswersAsMemoryDoes(t *testing.T) {
	server := pgtest.Start(t)
	for name, test := range map[string]func(*testing.T, scenario.Store){
		"scenarios": scenario.Run, "random guards": scenario.CompareGuards, "random limits": scenario.CompareLimits, "listings": scenario.CheckListings,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, onFakeClock(server.URL()))
		})
	}
	t.Run("scenarios through PgBouncer", func(t *testing.T) {
		t.Parallel()
		scenario.Run(t, onFakeClock(server.StartBouncer(t)))
	})
}

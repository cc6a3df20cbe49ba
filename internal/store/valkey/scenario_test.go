//go:build unix

package valkey_test

import (
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/store"
	"github.com/slowdoor/slowdoor/internal/store/valkey"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
)

func TestMain(m *testing.M) {
	scenario.Seed()
	m.Run()
}

// onFakeClock returns the stores at a URL, with a prefix for each place.
func onFakeClock(url string) scenario.Store {
	return scenario.Store{Open: func(place string, now func() time.Time) (*slowdoor.Store, error) {
		target, err := valkey.ParseURL(url)
		if err != nil {
			return nil, err
		}
		target.Prefix, target.Timeout = place, time.Minute
		s, err := valkey.Open(valkey.Options{Target: target, Now: now, Report: func(string, string) {}})
		return store.Attach(new(slowdoor.Store), s), err
	}}
}

var deployments = map[string]func(*testing.T) []*valkeytest.Server{
	"valkey": func(t *testing.T) []*valkeytest.Server {
		return []*valkeytest.Server{valkeytest.Start(t, valkeytest.Valkey)}
	},
	"redis": func(t *testing.T) []*valkeytest.Server {
		return []*valkeytest.Server{valkeytest.Start(t, valkeytest.Redis)}
	},
	"cluster": func(t *testing.T) []*valkeytest.Server { return valkeytest.StartCluster(t) },
}

func TestScenarios(t *testing.T) {
	for name, start := range deployments {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := start(t)
			scenario.Run(t, onFakeClock(servers[0].URL()))
			for _, server := range servers {
				const withoutTTL = `for _, key in ipairs(redis.call('KEYS', '*')) do
					if redis.call('PTTL', key) == -1 then return key end
				end return ''`
				if key := server.Text("EVAL", withoutTTL, "0"); key != "" || len(server.Keys()) < 50 {
					t.Errorf("the key %q has no TTL, or %d keys are too few", key, len(server.Keys()))
				}
			}
		})
	}
}

func TestRandomHistories(t *testing.T) {
	for name, start := range deployments {
		t.Run("guards on "+name, func(t *testing.T) {
			t.Parallel()
			scenario.CompareGuards(t, onFakeClock(start(t)[0].URL()))
		})
	}
	t.Run("limits", func(t *testing.T) {
		t.Parallel()
		scenario.CompareLimits(t, onFakeClock(valkeytest.Start(t, valkeytest.Valkey).URL()))
	})
}

func TestListingsAgreeWithAWalk(t *testing.T) {
	for name, start := range deployments {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario.CheckListings(t, onFakeClock(start(t)[0].URL()))
		})
	}
}

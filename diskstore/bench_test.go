package diskstore_test

import (
	"os"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
)

// BenchmarkOpen loads a full guard, after a flood has turned it over twice.
func BenchmarkOpen(b *testing.B) {
	cfg := diskstore.Config{Dir: b.TempDir()}
	store := must(diskstore.Open(cfg))
	guard := must(slowdoor.New(slowdoor.Config{Store: store}))
	for i := range 500_000 {
		must(guard.Record(b.Context(), decoy(i)))
	}
	keys := must(store.Len(b.Context()))
	check(b, store.Close())
	for b.Loop() {
		check(b, must(diskstore.Open(cfg)).Close())
	}
	b.ReportMetric(float64(keys), "keys")
	b.ReportMetric(float64(must(os.Stat(stateFile(cfg.Dir))).Size())/float64(keys), "file-B/key")
}

func BenchmarkAdmin(b *testing.B) {
	scenario.BenchmarkAdmin(b, func(b *testing.B) *slowdoor.Store {
		store := must(diskstore.Open(diskstore.Config{Dir: b.TempDir()}))
		b.Cleanup(func() { check(b, store.Close()) })
		return store
	})
}

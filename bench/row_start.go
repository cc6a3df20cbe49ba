package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/diskstore"
)

// startRow times the binary from its launch to its first decision, which needs a
// stored lock. A flood has filled the guard and turned it over twice, and the
// state file is in the system's cache.
func startRow(b *bench) {
	const keys = 1_000_000
	dir := newScratch()
	defer dir.remove()
	store := must(diskstore.Open(diskstore.Config{Dir: string(dir)}))
	g := must(slowdoor.New(slowdoor.Config{Store: store}))
	for n := range keys / 2 {
		beginAndFail(g, attacker(n))
	}
	locked := slowdoor.Login{User: "mara", IP: bot(keys)}
	for range 5 {
		beginAndFail(g, locked)
	}
	if must(store.Len(context.Background())) < keys {
		panic("the store is not full")
	}
	check(store.Close())
	size := fmt.Sprintf("from %d MB", must(os.Stat(dir.path("state.db"))).Size()/1e6)

	b.compare(comparison{
		work: "Start-up with 1,000,000 stored keys", target: "a few seconds", unit: unit{symbol: "ms"},
		ours: func() sample {
			address, began := freeAddress(), time.Now()
			defer startServer(serveCommand(dir, address, "{}"), address)()
			callAPI(address, "attempts", fmt.Sprintf(`{"user":"mara","ip":"%v"}`, locked.IP)).expect(http.StatusTooManyRequests)
			return sample{float64(time.Since(began).Milliseconds()), size}
		},
	})
	b.compare(comparison{
		work: "Start-up with 100 sites", target: "under 2 s and 100 MB", unit: unit{symbol: "ms"},
		ours: func() sample {
			dir, address, began := newScratch(), freeAddress(), time.Now()
			defer dir.remove()
			cmd := serveCommand(dir, address, "listen: 127.0.0.1:0\nsites:"+presetSites(100))
			defer startServer(cmd, address)()
			callAPI(address, "attempts", `{"site":"s99","user":"mara"}`).expect(http.StatusOK)
			took := time.Since(began)
			peak := residentPeak.FindSubmatch(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))))[1]
			return sample{float64(took.Milliseconds()), fmt.Sprintf("%d MB resident", must(strconv.Atoi(string(peak)))*1024/1e6)}
		},
	})
}

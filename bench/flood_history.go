package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/slowdoor/slowdoor/diskstore"
	"github.com/slowdoor/slowdoor/internal/store"
)

// runHistoryFlood sends the same flood to two servers at once, of which one has history off.
// Whatever else the machine does then slows both alike, and their processor times can be compared.
func runHistoryFlood(length time.Duration, maxKeys, perSecond int) {
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer app.Close()
	var servers [2]*flood
	var stops [2]func()
	for i, keep := range []string{"30d", "off"} {
		f := &flood{dir: newScratch(), api: freeAddress(), proxy: freeAddress()}
		defer f.dir.remove()
		settings := fmt.Sprintf(floodSettings, f.proxy, app.URL, maxKeys) + "\nhistory: " + keep
		servers[i], stops[i] = f, sync.OnceFunc(startServer(serveCommand(f.dir, f.api, settings), f.proxy))
		defer stops[i]()
	}
	used := func() (seconds [2]float64) {
		for i, f := range servers {
			seconds[i] = gauge(get("http://"+f.api+"/metrics").expect(http.StatusOK).body, "process_cpu_seconds_total")
		}
		return seconds
	}

	fmt.Printf("A flood on %s with max_keys: %d.\n\n", processor(), maxKeys)
	fmt.Println("| Until | Guesses a second | Processor time for each, history on | Off | More |\n|---|---|---|---|---|")
	const burst, lines = 50, 5
	start, first, guesses := time.Now(), used(), 0
	line := func(title string, since time.Time, before [2]float64, guesses int) {
		now := used()
		on, off := (now[0]-before[0])/float64(guesses), (now[1]-before[1])/float64(guesses)
		fmt.Printf("| %s | %.0f | %.1f µs | %.1f µs | %+.1f%% |\n", title, float64(guesses)/time.Since(since).Seconds(), on*1e6, off*1e6, 100*(on/off-1))
	}
	pace := time.Tick(burst * time.Second / time.Duration(perSecond))
	for range lines {
		began, before, guessed := time.Now(), used(), guesses
		for ; time.Since(began) < length/lines; guesses += burst {
			<-pace
			for i := range servers {
				servers[(i+guesses/burst)%2].guess(guesses, burst) // each goes first in turn
			}
		}
		line(time.Since(start).Round(time.Second).String(), began, before, guesses-guessed)
	}
	line("all", start, first, guesses)

	for i, f := range servers {
		stops[i]()
		records, bytes := storedHistory(f.dir)
		fmt.Printf("\nWith history %s, it has %d records of %d bytes in all.", []string{"on", "off"}[i], records, bytes)
	}
	fmt.Println()
}

// guess makes some guesses in a row, through the API and the proxy in turn.
func (f *flood) guess(first, count int) {
	for n := first; n < first+count; n++ {
		[]door{f.throughAPI, f.throughProxy}[n%2](attacker(n))
	}
}

func storedHistory(dir scratch) (records, bytes int) {
	s := must(diskstore.Open(diskstore.Config{Dir: string(dir)}))
	defer s.Close()
	check(store.Of(s).Space("history.", store.Bounds{MaxKeys: 1 << 30}).Scan(context.Background(), func(_ int64, _ store.Key, value []byte) {
		records, bytes = records+1, bytes+len(value)
	}))
	return records, bytes
}

// Command bench measures slowdoor beside its peers, and prints a Markdown table.
// Each row has a file of its own, which gives its method.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// A row makes one or more comparisons. It panics if it cannot, or if a
// contender gives a wrong answer.
type row struct {
	name string
	run  func(*bench)
}

var rows = []row{
	{"limiter", limiterRow},
	{"bucket-bytes", bucketBytesRow},
	{"algorithms", algorithmsRow},
	{"limiter-tail", limiterTailRow},
	{"middleware", middlewareRow},
	{"guard", guardRow},
	{"guard-bytes", guardBytesRow},
	{"guard-tail", guardTailRow},
	{"idle", idleRow},
	{"valkey", valkeyRow},
	{"postgres", postgresRow},
	{"proxy", proxyRow},
	{"refused", refusedRow},
	{"api", apiRow},
	{"login", loginRow},
	{"replay", replayRow},
	{"start", startRow},
}

func main() {
	var b bench
	only := flag.String("only", "", "run these `rows`, with commas between them")
	work := flag.String("work", "", "make only the comparisons whose work matches this `pattern`")
	profile := flag.String("profile", "", "run slowdoor alone, for longer, and write a CPU profile to this `file`")
	flag.IntVar(&b.rounds, "rounds", 5, "measure each contender this many times")
	flag.DurationVar(&b.turn, "turn", 300*time.Millisecond, "the length of one measurement in this process")
	flood := flag.Bool("flood", false, "flood the binary, in place of the rows")
	floodLength := flag.Duration("flood-length", 10*time.Minute, "the length of the flood")
	floodKeys := flag.Int("flood-keys", 1_000_000, "max_keys during the flood")
	floodHistory := flag.Int("flood-history", 0, "flood two servers, with history on and off, at this many guesses a second each")
	siege := flag.Bool("siege", false, "lay siege to the binary, in place of the rows")
	siegeLength := flag.Duration("siege-length", time.Minute, "the length of the siege")
	siegeStore := flag.String("siege-store", "valkey", "the store during the siege: valkey, disk or memory")
	siegeBinary := flag.String("siege-binary", "", "the `path` of another build of slowdoor to lay siege to")
	flag.Parse()
	if *siege {
		if err := runSiege(*siegeLength, *siegeStore, *siegeBinary); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			os.Exit(1)
		}
		return
	}
	if *floodHistory > 0 {
		runHistoryFlood(*floodLength, *floodKeys, *floodHistory)
		return
	}
	if *flood {
		runFlood(*floodLength, *floodKeys)
		return
	}

	chosen, err := choose(*only)
	if err == nil {
		b.work, err = regexp.Compile(*work)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if *profile != "" {
		b.alone, b.rounds, b.turn = true, 1, 10*b.turn
		file := must(os.Create(*profile))
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	printHead(b.rounds)
	for _, r := range chosen {
		r.run(&b)
	}
}

func choose(only string) ([]row, error) {
	if only == "" {
		return rows, nil
	}
	byName := map[string]row{}
	for _, r := range rows {
		byName[r.name] = r
	}
	var chosen []row
	for name := range strings.SplitSeq(only, ",") {
		r, ok := byName[name]
		if !ok {
			return nil, fmt.Errorf("%q is not a row; use %s", name, strings.Join(slices.Sorted(maps.Keys(byName)), ", "))
		}
		chosen = append(chosen, r)
	}
	return chosen, nil
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/slowdoor/slowdoor"
)

// guardRow times the guard of a server, in this tree and in the first release's: see guardload.
// Every attempt has a secret.
func guardRow(b *bench) {
	for _, load := range []struct{ name, flags string }{
		{"a refusal", "-refuse -clients 1000 -rounds 300"},
		{"`Begin` and `Fail`", "-clients 20000 -rounds 3"},
	} {
		measure := func(program, cores string) func() sample {
			return func() sample {
				var nanoseconds, allocations float64
				must(fmt.Sscan(string(must(built(program, append(strings.Fields(load.flags), "-cores", cores)...).Output())), &nanoseconds, &allocations))
				return sample{nanoseconds, fmt.Sprintf("%.0f alloc.", allocations)}
			}
		}
		b.compare(comparison{
			work: "Guard, " + load.name + ", 1 core", target: "1.5×", unit: nanoseconds,
			ours: measure("guardload", "1"), peers: []peer{{baseline, measure("guardload-"+baseline, "1")}},
		})
		b.compare(comparison{
			work: "Guard, " + load.name + ", 2 cores", target: "1.6×", unit: nanoseconds,
			ours: measure("guardload", "2"), peers: []peer{{"1 core", measure("guardload", "1")}},
		})
	}
	b.compare(comparison{
		work: "Guard alone, newcomers to a full store of 1,000,000 keys", target: "at most 3×", unit: yardsticks,
		ours:  func() sample { return b.guardFlood(1_000_000) },
		peers: []peer{{"100,000 keys", func() sample { return b.guardFlood(100_000) }}},
	})
}

// Every attempt makes seven keys, and so drops seven.
func (b *bench) guardFlood(maxKeys int) sample {
	g, next := filledGuard(slowdoor.Config{MaxKeys: maxKeys})
	defer g.Close()
	return b.timeCalls(1, func(n int) { beginAndFail(g, attacker(next+n)) })
}

// filledGuard returns a guard whose store is full, and the next attacker's number.
func filledGuard(cfg slowdoor.Config) (g *slowdoor.Guard, next int) {
	g = must(slowdoor.New(cfg))
	for ; next < cmp.Or(cfg.MaxKeys, 1_000_000)/6; next++ {
		beginAndFail(g, attacker(next))
	}
	return g, next
}

// guardBytesRow measures the heap after one failure from each of a million
// addresses: with room for all their entries, and with the default max_keys.
func guardBytesRow(b *bench) {
	const addresses = 1_000_000
	// flood returns the heap per entry after each number of addresses.
	flood := func(maxKeys int, stops ...int) (perEntry []float64) {
		before := liveHeap()
		store := slowdoor.NewMemoryStore(slowdoor.MemoryConfig{})
		defer store.Close()
		g, n := must(slowdoor.New(slowdoor.Config{Store: store, MaxKeys: maxKeys})), 0
		for _, stop := range stops {
			for ; n < stop; n++ {
				beginAndFail(g, attacker(n))
			}
			perEntry = append(perEntry, (liveHeap()-before)/float64(must(store.Len(context.Background()))))
		}
		return perEntry
	}
	b.compare(comparison{
		work: "Guard's heap per entry, 1,000,000 addresses", target: "at most 200 bytes", unit: heapBytes, once: true,
		ours: func() sample { return sample{value: flood(10*addresses, addresses)[0]} },
	})
	b.compare(comparison{
		work: "Guard's heap per entry, 1,000,000 addresses, past `max_keys`", target: "flat", unit: heapBytes, once: true,
		ours: func() sample {
			perEntry := flood(0, addresses/4, addresses)
			return sample{perEntry[1], fmt.Sprintf("and %.0f after 250,000", perEntry[0])}
		},
	})
}

// attacker returns a login that shares no name, address or subnet with another.
func attacker(n int) slowdoor.Login {
	return slowdoor.Login{User: "user" + strconv.Itoa(n), IP: bot(n), Secret: "password" + strconv.Itoa(n)}
}

func beginAndFail(g *slowdoor.Guard, login slowdoor.Login) {
	ctx := context.Background()
	must(must(g.Begin(ctx, login)).Fail(ctx))
}

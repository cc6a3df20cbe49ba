// Command guardload times the guard of a server that has the default settings and keeps its
// state in memory. So each attempt also passes the signals, the log, the metrics and the history.
// It prints the nanoseconds and the allocations for one attempt.
//
// It is a program of its own so that it can be built in the first release's tree as well.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/config"
)

func main() {
	var (
		refuse  = flag.Bool("refuse", false, "time refusals of locked clients, in place of Begin and Fail")
		clients = flag.Int("clients", 1000, "how many take turns, each with a name, an address and a subnet of its own")
		rounds  = flag.Int("rounds", 3, "how many attempts each makes; more than 3 would lock a client that fails")
		cores   = flag.Int("cores", 1, "how many call at once")
		profile = flag.String("profile", "", "write a CPU profile to this `file`")
	)
	flag.Parse()
	runtime.GOMAXPROCS(*cores)
	cfg := must(config.Load(config.Input{Getenv: os.Getenv, Flags: map[string]string{"store": "memory", "api-listen": "127.0.0.1:0"}}))
	guard := openGuard(cfg, must(os.OpenFile(os.DevNull, os.O_WRONLY, 0)))

	// Before the timing, each client fails once, or until it is locked.
	attempt, failures := fail, 1
	if *refuse {
		attempt, failures = beRefused, 5
	}
	logins := make([]slowdoor.Login, *clients)
	for n := range logins {
		logins[n] = slowdoor.Login{User: "user" + strconv.Itoa(n), IP: netip.AddrFrom4([4]byte{byte(20 + n>>16), byte(n >> 8), byte(n), 1})}
		for i := range failures {
			fail(guard, logins[n], fmt.Sprintf("early%d-%d", n, i))
		}
	}
	// No client repeats a password that it has failed with.
	secrets := make([]string, min(*rounds, 3)**clients)
	for i := range secrets {
		secrets[i] = "password" + strconv.Itoa(i)
	}

	runtime.GC()
	if *profile != "" {
		if err := pprof.StartCPUProfile(must(os.Create(*profile))); err != nil {
			log.Fatal(err)
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Println(timeCalls(*cores, *rounds**clients, func(n int) { attempt(guard, logins[n%len(logins)], secrets[n%len(secrets)]) }))
}

func fail(guard *slowdoor.Guard, login slowdoor.Login, secret string) {
	login.Secret = secret
	must(must(guard.Begin(context.Background(), login)).Fail(context.Background()))
}

func beRefused(guard *slowdoor.Guard, login slowdoor.Login, secret string) {
	login.Secret = secret
	if _, err := guard.Begin(context.Background(), login); err == nil {
		log.Fatal("a locked client was admitted")
	}
}

// timeCalls makes calls that are numbered from 0, and returns the nanoseconds and allocations for each.
func timeCalls(cores, count int, call func(n int)) (nanoseconds, allocations float64) {
	const batch = 100
	var (
		next          atomic.Int64
		callers       sync.WaitGroup
		before, after runtime.MemStats
	)
	runtime.ReadMemStats(&before)
	start := time.Now()
	for range cores {
		callers.Go(func() {
			for end := int(next.Add(batch)); end-batch < count; end = int(next.Add(batch)) {
				for n := end - batch; n < min(end, count); n++ {
					call(n)
				}
			}
		})
	}
	callers.Wait()
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return float64(elapsed) / float64(count), float64(after.Mallocs-before.Mallocs) / float64(count)
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

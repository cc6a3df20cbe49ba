//go:build unix

package valkeystore_test

import (
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/replicatest"
	"github.com/slowdoor/slowdoor/internal/testkit/scenario"
	"github.com/slowdoor/slowdoor/internal/testkit/valkeytest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func info(server *valkeytest.Server, field string) float64 {
	return must(strconv.ParseFloat(regexp.MustCompile(`\b` + field + `[:=]([\d.]+)`).FindStringSubmatch(server.Text("INFO"))[1], 64))
}

// cpu returns the seconds of processor time that servers have used.
func cpu(servers ...*valkeytest.Server) (seconds float64) {
	for _, server := range servers {
		seconds += info(server, "used_cpu_sys") + info(server, "used_cpu_user")
	}
	return seconds
}

// Each runs 64 callers against a new server. Besides the time, it reports the
// server's own processor time, and its memory for each key that is left.
func BenchmarkValkey(b *testing.B) {
	bench := func(name string, prepare func(r *replica) func(n int64)) {
		b.Run(name, func(b *testing.B) {
			server := valkeytest.Start(b, valkeytest.Valkey)
			r := startReplica(b, server.URL()+"?timeout=1s", slowdoor.Config{})
			call := prepare(r)
			cpuBefore, memoryBefore := cpu(server), info(server, "used_memory")
			var n atomic.Int64
			b.ResetTimer()
			replicatest.Together(64, []*replica{r}, func(int, *replica) {
				for i := n.Add(1); i <= int64(b.N); i = n.Add(1) {
					call(i)
				}
			})
			b.StopTimer()
			b.ReportMetric((cpu(server)-cpuBefore)*1e9/float64(b.N), "server-ns/op")
			if keys := float64(must(r.Store.Len(b.Context()))); keys > 1000 {
				webtest.Eventually(b, "receipts to expire", func() bool {
					server.Do("SCAN", "0", "MATCH", "*:r:*", "COUNT", "10000000") // removes those that have
					return info(server, "keys") < (keys+float64(len(indexKeys(server))))*1.001
				})
				b.ReportMetric((info(server, "used_memory")-memoryBefore)/keys, "B/key")
			}
			r.WantNoOutage()
		})
	}
	bench("refusal", func(r *replica) func(int64) {
		r.Guess(mara, 5)
		return func(int64) { r.Guess(mara, 1) }
	})
	bench("failure", func(r *replica) func(int64) { return func(n int64) { r.Guess(replicatest.Stranger(n), 1) } })
	bench("success", func(r *replica) func(int64) {
		return func(n int64) { must(must(r.Begin(r.T.Context(), replicatest.Stranger(n))).Succeed(r.T.Context())) }
	})
	for _, algorithm := range []slowdoor.Algorithm{slowdoor.TokenBucket, slowdoor.SlidingLog} {
		bench(string(algorithm), func(r *replica) func(int64) {
			l := must(slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "a", Rate: must(slowdoor.ParseRate("10/hour")), Algorithm: algorithm, Store: r.Store}))
			return func(n int64) { must(l.Take(r.T.Context(), strconv.FormatInt(n, 10), 1)) }
		})
	}
}

// Each lists a million entries, while a caller checks a login every 10 ms.
func BenchmarkListing(b *testing.B) {
	bench := func(b *testing.B, url string, servers ...*valkeytest.Server) {
		r := startReplica(b, url, slowdoor.Config{})
		var n atomic.Int64
		replicatest.Together(64, []*replica{r}, func(int, *replica) {
			for i := n.Add(1); i <= 1_000_000/6; i = n.Add(1) { // a failure makes six
				must(r.Record(b.Context(), replicatest.Stranger(i)))
			}
		})
		var checks []time.Duration
		cpuBefore := cpu(servers...)
		for b.Loop() {
			listed := make(chan slowdoor.Page, 1)
			go func() { listed <- must(r.Entries(b.Context(), slowdoor.Query{All: true})) }()
			for len(listed) == 0 {
				start := time.Now()
				must(r.Check(b.Context(), mara))
				checks = append(checks, time.Since(start))
				time.Sleep(10 * time.Millisecond)
			}
			b.ReportMetric(float64((<-listed).Tracked), "entries")
		}
		slices.Sort(checks)
		b.ReportMetric((cpu(servers...)-cpuBefore)*1e9/float64(b.N), "server-ns/op")
		b.ReportMetric(float64(checks[len(checks)/2]), "check-p50-ns")
		b.ReportMetric(float64(checks[len(checks)*99/100]), "check-p99-ns")
		r.WantNoOutage()
	}
	b.Run("node", func(b *testing.B) {
		server := valkeytest.Start(b, valkeytest.Valkey)
		bench(b, server.URL(), server)
	})
	b.Run("cluster", func(b *testing.B) {
		cluster := valkeytest.StartCluster(b)
		bench(b, cluster.URL(), cluster...)
	})
}

func BenchmarkAdmin(b *testing.B) {
	bench := func(name string, start func(*testing.B) (url string)) {
		b.Run(name, func(b *testing.B) {
			scenario.BenchmarkAdmin(b, func(b *testing.B) *slowdoor.Store { return startReplica(b, start(b), slowdoor.Config{}).Store })
		})
	}
	bench("node", func(b *testing.B) string { return valkeytest.Start(b, valkeytest.Valkey).URL() })
	bench("cluster", func(b *testing.B) string { return valkeytest.StartCluster(b).URL() })
}

// BenchmarkIndex builds the index of a million keys, and reports the memory that it takes.
func BenchmarkIndex(b *testing.B) {
	server := valkeytest.Start(b, valkeytest.Valkey, "lazyfree-lazy-user-del no")
	r := startReplica(b, server.URL()+"?timeout=1s", slowdoor.Config{})
	var n atomic.Int64
	replicatest.Together(64, []*replica{r}, func(int, *replica) {
		for i := n.Add(1); i <= 1_000_000/7; i = n.Add(1) { // a failure makes seven
			must(r.Record(b.Context(), replicatest.Stranger(i)))
		}
	})
	var without float64
	for b.Loop() {
		b.StopTimer()
		dropIndex(server)
		server.Do("SCAN", "0", "MATCH", "*:r:*", "COUNT", "10000000") // removes the receipts that have expired
		without = info(server, "used_memory")
		server.Do("HDEL", replicasKey, "index1:login")
		b.StartTimer()
		listed(r, slowdoor.Query{})
	}
	keys := float64(must(r.Store.Len(b.Context())))
	b.ReportMetric(keys, "keys")
	b.ReportMetric(without/keys, "cells-B/key")
	b.ReportMetric((info(server, "used_memory")-without)/keys, "index-B/key")
}

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/pgtest"
	"github.com/slowdoor/slowdoor/pgstore"
	"github.com/slowdoor/slowdoor/valkeystore"
)

// postgresRow counts admitted requests under a fixed window, which is the only algorithm of
// rate-limiter-flexible's. Each measurement has a new server on loopback with Postgres's own
// defaults, so every answer waits until its commit is on the disk. Valkey is set to do the same.
func postgresRow(b *bench) {
	const perHour = 1000
	window := slowdoor.LimitConfig{Algorithm: slowdoor.FixedWindow, Rate: slowdoor.Rate{Count: perHour, Per: time.Hour}}
	one, many := load{1, 3 * b.turn, 7 * b.turn}, load{64, 3 * b.turn, 7 * b.turn}
	limits := func(l load) func(*slowdoor.Store) sample {
		return func(store *slowdoor.Store) sample { return l.run(taking(store, window)) }
	}
	logins := func(store *slowdoor.Store) sample { return many.run(failing(store)) }

	node := installNodePeers()
	defer node.remove()
	flexible := func(l load, connections int) peer {
		return peer{fmt.Sprintf("rate-limiter-flexible with a pool of %d", connections), func() sample {
			url, stop := startPostgres()
			defer stop()
			return node.run("postgres.js", l, map[string]any{"url": url, "connections": connections, "perHour": perHour})
		}}
	}

	for _, c := range []comparison{
		// Its pool has 10 connections by default, and slowdoor uses one.
		{work: "Fixed window on Postgres, 64 callers", target: "over 1×", ours: onPostgres(limits(many)), peers: []peer{flexible(many, 10), flexible(many, 64)}},
		{work: "Fixed window on Postgres, 1 caller", target: "over 1×", ours: onPostgres(limits(one)), peers: []peer{flexible(one, 1)}},
		{work: "Fixed window on Postgres and Valkey, 64 callers", ours: onPostgres(limits(many)), peers: []peer{onDurableValkey(limits(many))}},
		{work: "`Begin` and `Fail` on Postgres and Valkey, 64 callers", ours: onPostgres(logins), peers: []peer{onDurableValkey(logins)}},
	} {
		c.unit = perSecond
		b.compare(c)
	}
	b.compare(comparison{
		work: "Postgres's table after 1,000,000 updates of 10,000 keys", unit: kilobytes, once: true,
		ours: func() sample { return sizeAfterUpdates(many, window) },
	})
}

// failing returns a wrong guess by a new name from a new subnet, whatever the key.
func failing(store *slowdoor.Store) request {
	guard := must(slowdoor.New(slowdoor.Config{Store: store, Secrets: []string{apiToken}}))
	var logins atomic.Int64
	return func(ctx context.Context, _ string) bool {
		n := int(logins.Add(1))
		attempt, err := guard.Begin(ctx, slowdoor.Login{User: fmt.Sprint("user", n), Secret: "wrong", IP: bot(n)})
		if err == nil {
			_, err = attempt.Fail(ctx)
		}
		return err == nil && store.Health().Failures == 0
	}
}

// sizeAfterUpdates measures the table with its indexes, once each key has been made and again at the end.
func sizeAfterUpdates(l load, cfg slowdoor.LimitConfig) sample {
	url, stop := startPostgres()
	defer stop()
	ctx, store := context.Background(), openPostgres(url)
	defer store.Close()
	conn := must(pgx.Connect(ctx, url))
	defer conn.Close(ctx)
	take := taking(store, cfg)
	sizeAfter := func(requests int64) (size float64) {
		l.callWhile(take, func(calls int64, _ time.Duration) bool { return calls < requests })
		check(conn.QueryRow(ctx, "select pg_total_relation_size('slowdoor.slowdoor_state') / 1000").Scan(&size))
		return size
	}
	before := sizeAfter(int64(len(loadKeys())))
	return sample{sizeAfter(1_000_000), "and " + kilobytes.format(before) + " before them"}
}

func openPostgres(url string) *slowdoor.Store {
	return must(pgstore.Open(pgstore.Config{URL: url, Timeout: 10 * time.Second}))
}

func onPostgres(measure func(*slowdoor.Store) sample) func() sample {
	return func() sample {
		url, stop := startPostgres()
		defer stop()
		store := openPostgres(url)
		defer store.Close()
		return measure(store)
	}
}

func onDurableValkey(measure func(*slowdoor.Store) sample) peer {
	return peer{"slowdoor on Valkey", func() sample {
		address, stop := startValkey("--appendonly", "yes", "--appendfsync", "always", "--maxmemory", "1gb")
		defer stop()
		store := must(valkeystore.Open(valkeystore.Config{URL: "valkey://" + address + "?timeout=10s"}))
		defer store.Close()
		return measure(store)
	}}
}

func startPostgres() (url string, stop func()) {
	cluster, address := must(pgtest.NewCluster(must(exec.LookPath("postgres")))), freeAddress()
	stopServer := startServer(cluster.Command(address), address)
	url, stop = pgtest.URL(address), func() {
		stopServer()
		check(os.RemoveAll(cluster.Dir))
	}
	// It listens before it takes logins.
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		conn, err := pgx.Connect(context.Background(), url)
		if err == nil {
			conn.Close(context.Background())
			return url, stop
		} else if time.Since(start) > 20*time.Second {
			stop()
			panic(err)
		}
	}
}

package main

import (
	"context"
	"net"
	"os"
	"os/exec"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/slowdoor/slowdoor/valkeystore"
)

const valkeyCallers = 64

// valkeyRow counts the admitted requests of 64 callers on 10,000 keys. Each
// measurement has a new server on loopback, which shares the machine's cores.
func valkeyRow(b *bench) {
	const perHour = 1000
	callers := load{valkeyCallers, b.turn, 4 * b.turn}
	b.compare(comparison{
		work: "Token bucket on Valkey, 64 callers", target: "1.5×", unit: perSecond,
		ours: func() sample {
			address, stop := startValkey()
			defer stop()
			store := must(valkeystore.Open(valkeystore.Config{URL: "valkey://" + address + "?timeout=3s"}))
			defer store.Close()
			return callers.run(taking(store, tokenBucket(perHour)))
		},
		peers: []peer{{"redis_rate", func() sample {
			address, stop := startValkey()
			defer stop()
			// Its default pool would keep most of the callers waiting.
			client := redis.NewClient(&redis.Options{Addr: address, PoolSize: valkeyCallers})
			defer client.Close()
			l := redis_rate.NewLimiter(client)
			return callers.run(func(ctx context.Context, key string) bool {
				r, err := l.Allow(ctx, key, redis_rate.PerHour(perHour))
				return err == nil && r.Allowed == 1
			})
		}}},
	})
}

func startValkey(settings ...string) (address string, stop func()) {
	address, dir := freeAddress(), must(os.MkdirTemp("", "slowdoor-bench"))
	host, port, _ := net.SplitHostPort(address)
	args := append([]string{"--bind", host, "--port", port, "--dir", dir, "--save", ""}, settings...)
	stopServer := startServer(exec.Command("valkey-server", args...), address)
	return address, func() {
		stopServer()
		check(os.RemoveAll(dir))
	}
}

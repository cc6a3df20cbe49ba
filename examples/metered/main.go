// Metered shows an API that is sold in plans. Each plan has a rate, against bursts, and a
// quota for the calendar month. Two limiters serve all customers, over HTTP and gRPC alike,
// because each charge brings its customer's rate. Work that fails is refunded.
//
//	go run ./examples/metered
//	curl -i -H 'Authorization: Bearer acme-key' 'http://127.0.0.1:8090/render?pages=3'
package main

import (
	"context"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/slowdoor/slowdoor"
)

func main() {
	s, err := newService()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:8091")
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(s.grpcServer().Serve(listener)) }()

	server := &http.Server{Addr: "127.0.0.1:8090", Handler: s.routes(), ReadTimeout: 10 * time.Second}
	log.Printf("HTTP on %s, and gRPC on %s", server.Addr, listener.Addr())
	log.Fatal(server.ListenAndServe())
}

type plan struct{ rate, quota slowdoor.Rate }

var (
	free = plan{rate: slowdoor.Rate{Count: 10, Per: time.Minute}, quota: slowdoor.Rate{Count: 100, Per: slowdoor.Month}}
	pro  = plan{rate: slowdoor.Rate{Count: 600, Per: time.Minute}, quota: slowdoor.Rate{Count: 1_000_000, Per: slowdoor.Month}}
)

type customer struct {
	id   string
	plan plan
}

type service struct {
	rate, quota *slowdoor.Limiter

	// customers stands in for a database of API keys.
	customers map[string]customer
}

// newService keeps the counts in memory. A real one would give both limiters a Store from
// pgstore, valkeystore or diskstore, so that a restart does not start the month over.
func newService() (s *service, err error) {
	s = &service{customers: map[string]customer{"acme-key": {"acme", free}, "globex-key": {"globex", pro}}}
	if s.rate, err = slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "rate", Rate: free.rate, Algorithm: slowdoor.TokenBucket}); err != nil {
		return nil, err
	}
	s.quota, err = slowdoor.NewLimiter(slowdoor.LimitConfig{Name: "quota", Rate: free.quota, Zone: time.UTC})
	return s, err
}

// refund gives quota back for work that was not done. It goes ahead even if the caller has left.
func (s *service) refund(ctx context.Context, c customer, cost int) {
	if _, err := s.quota.Refund(context.WithoutCancel(ctx), c.id, cost); err != nil {
		log.Printf("refunding %d to %s: %v", cost, c.id, err)
	}
}

package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"net/netip"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/metrics"
)

func Example() {
	collector := metrics.NewCollector()
	guard, err := slowdoor.New(slowdoor.Config{OnEvent: collector.Observe})
	if err != nil {
		log.Panic(err)
	}
	defer guard.Close()
	collector.AddGuard(guard)

	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)

	// Someone guesses wrong, and Prometheus scrapes.
	if _, err := guard.Record(context.Background(), slowdoor.Login{User: "mara", IP: netip.MustParseAddr("192.0.2.7")}); err != nil {
		log.Panic(err)
	}
	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest("GET", "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasSuffix(line, " 1\n") {
			fmt.Print(line)
		}
	}
	// Output:
	// slowdoor_login_attempts_total{guard="login",lane="stranger",outcome="failure",site=""} 1
	// slowdoor_store_up 1
}
